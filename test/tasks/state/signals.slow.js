import {readFileSync} from 'node:fs'
import * as assert from 'uvu/assert'
import {gitSuite} from '../../support/checkouts.js'
import {appears, job, runArgs, TASK} from '../run/job.js'
import {savesOf, until} from './training.js'

const test = gitSuite('a long job whose machine goes away')

/** Counts to 6, and stays at step 3 while `../slow` exists. With `handler`, only that writes the state. */
const trainer = (handler) => `
  mkdir -p ckpt; step=0; sum=1
  if [ -e ckpt/progress ]; then read step sum < ckpt/progress; fi
  save() { echo $step $sum > ckpt/progress; }
  ${handler ? `trap 'echo TERM >> ../signals; ${handler}' TERM` : ''}
  while [ $step -lt 6 ]; do
    step=$((step + 1)); sum=$((sum * 31 + step)); echo step $step; ${handler ? '' : 'save'}
    if [ $step = 3 ] && [ -e ../slow ]; then sleep ${handler ? 0 : 1.5}; touch ../ready; while :; do sleep 0.05; done; fi
  done
  echo $sum > model`
const UNBROKEN = `${[1, 2, 3, 4, 5, 6].reduce((sum, step) => sum * 31 + step, 1)}\n`

/** Starts the job, has `end` end it, and finishes it on an empty machine. */
async function story(t, {script, command = '. ./train.sh', flags = []}, end) {
  const j = await job(t)
  await j.shareKey()
  const remote = await j.remote()
  const args = runArgs('train', command, '--state=ckpt', '--output=model', '--retries=0', '--json', ...flags)
  const env = {SFA_REMOTE: j.path('remote')}
  j.write({'train.sh': script, '../slow': ''})
  const {child, done} = j.start(args, {env, detached: true})
  child.stdin.end()
  let isOver = false
  t.after(() => isOver || process.kill(-child.pid, 'SIGKILL'))
  await appears(j.path('ready'))
  await end(child.pid, remote)
  const first = await done
  isOver = true

  j.remove('../slow')
  const next = await j.clone('next')
  next.write({'train.sh': script})
  const second = await next.sfa(args, {env})
  assert.is(second.status, 0, second.stderr)
  assert.equal(second.stderr.match(/^step \d/gm), ['step 4', 'step 5', 'step 6'])
  assert.match(second.stderr, 'sfa: continuing from the state saved at')
  assert.is(next.read('model'), UNBROKEN)
  if (first.json) assert.is(second.json.state.restored, first.json.state.saved)
  return {...first, signals: () => readFileSync(j.path('signals'), 'utf8')}
}

for (const [whom, sign] of Object.entries({'sfa alone': 1, 'the process group': -1})) {
  const terminate = (pid) => process.kill(sign * pid, 'SIGTERM')

  test(`SIGTERM to ${whom}: a program under a shell gets it once, and its last step is saved`, async (t) => {
    const how = {script: trainer('sleep 0.5; save; exit 0'), command: 'sh train.sh; exit'}
    const {status, json, signals} = await story(t, how, terminate)
    assert.equal([status, json.error.code, signals()], [143, 'interrupted', 'TERM\n'])
  })

  test(`SIGTERM to ${whom}: the last step of a command that does not handle it is saved`, async (t) => {
    assert.is((await story(t, {script: trainer()}, terminate)).status, 143)
  })
}

test('a program whose parent ended at once is waited for, and its last step is saved', async (t) => {
  const command = 'if [ -e ../slow ]; then (sh train.sh &); sleep 60; else sh train.sh; fi'
  const how = {script: trainer('sleep 0.5; save; exit 0'), command}
  assert.is((await story(t, how, (pid) => process.kill(-pid, 'SIGTERM'))).signals(), 'TERM\n')
})

test('so is one that has also lost its variables', async (t) => {
  const command = 'if [ -e ../slow ]; then (env -i PATH="$PATH" sh train.sh &); sleep 60; else sh train.sh; fi'
  const how = {script: trainer('sleep 0.5; save; exit 0'), command}
  assert.is((await story(t, how, (pid) => process.kill(pid, 'SIGTERM'))).signals(), 'TERM\n')
})

test('SIGTERM to the process group reaches a command that has left it', async (t) => {
  const how = {script: trainer('save; exit 1'), command: 'exec setsid sh train.sh'}
  assert.is((await story(t, how, (pid) => process.kill(-pid, 'SIGTERM'))).signals(), 'TERM\n')
})

test('a command that exits 0 on SIGTERM has not finished, and a repeated signal does not stop the save', async (t) => {
  const {status, signals} = await story(t, {script: trainer('save; exit 0')}, async (pid, remote) => {
    const repeat = setInterval(() => process.kill(pid, 'SIGTERM'), 10)
    await until(async () => (await savesOf(remote, TASK)).length > 0, 'a save').finally(() => clearInterval(repeat))
  })
  assert.equal([status, signals()], [125, 'TERM\n'])
})

test('a command that ignores SIGTERM is killed, and its state is saved', async (t) => {
  const {status} = await story(t, {script: `trap '' TERM; ${trainer()}`}, (pid) => process.kill(-pid, 'SIGTERM'))
  assert.is(status, 137)
})

test('after SIGKILL, the last periodic save stands', async (t) => {
  const {signal} = await story(t, {script: trainer(), flags: ['--save-every=300ms']}, async (pid, remote) => {
    await until(async () => (await savesOf(remote, TASK)).length > 0, 'a save')
    process.kill(-pid, 'SIGKILL')
  })
  assert.is(signal, 'SIGKILL')
})

const ready = 'sleep 60 & touch ../ready; wait'
for (const [what, sign, script, saved] of [
  ['a write that a handler gives up', -1, `trap 'sleep 0.1; echo f >&3; exit 143' TERM; exec 3> ckpt/w; ${ready}`],
  ['the write of a killed child', -1, `trap 'echo > ckpt/b; exit 0' TERM; (exec 3> ckpt/w; sleep 1.5; ${ready})`],
  ['half of a step', -1, `echo 2 > ckpt/w; sleep 0.1; ${ready}`],
  ['a file that is written anew', -1, `trap 'sleep 0.5; echo 2 > ckpt/w; exit' TERM; (${ready}) > ckpt/w`, '2\n'],
  ['a step that is waited for', 1, `echo 1 > ckpt/w; touch ../ready; sleep 0.4; echo 2 > ckpt/w; sleep 60`, '2\n'],
]) {
  test(`after SIGTERM, ${what} is ${saved ? 'saved' : 'not saved'}`, async (t) => {
    const j = await job(t)
    const args = runArgs('train', 'mkdir -p ckpt; . ../script', '--state=ckpt', '--json')
    j.write({'../script': script})
    const {child, done} = j.start(args, {detached: true})
    child.stdin.end()
    await appears(j.path('ready'))
    process.kill(sign * child.pid, 'SIGTERM')
    assert.is((await done).json.state.saved !== null, Boolean(saved))
    if (saved) assert.is(j.read('ckpt/w'), saved)
  })
}

for (const flag of ['--state=ckpt', '--output=ckpt']) {
  test(`with ${flag}, a run waits for the command of one that was killed, and not for a daemon`, async (t) => {
    const j = await job(t)
    const args = runArgs('train', 'mkdir -p ckpt; touch ckpt/a; . ../script', flag, '--rerun')
    j.write({'../script': 'touch ../ready; sleep 2; touch ../ended'})
    const {child} = j.start(args)
    child.stdin.end()
    await appears(j.path('ready'))
    child.kill('SIGKILL')
    j.write({'../next': 'test -e ../ended || exit 9; sleep 90 > /dev/null 2>&1 & echo $! >> ../daemons'})
    const next = args.map((word) => word.replace('../script', '../next'))
    const statuses = [(await j.sfa(next)).status, (await j.sfa(next)).status]
    for (const pid of j.read('../daemons').trim().split('\n')) process.kill(Number(pid))
    assert.equal(statuses, [0, 0])
  })
}

test.run()

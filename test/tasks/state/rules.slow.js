import {existsSync, rmSync, symlinkSync} from 'node:fs'
import {join} from 'node:path'
import {closeTask, gc, list, pull, resume, retry, revokeTrust, showCheckpoint, stats} from 'sfa'
import * as assert from 'uvu/assert'
import {intercept, MemoryBackend, unavailable} from '../../remote/backends.js'
import {remoteOn} from '../../support/backend-remote.js'
import {commit, gitSuite} from '../../support/checkouts.js'
import {noise, snapshot, writeTree} from '../../support/disk.js'
import {withEnv} from '../../support/workspace.js'
import {HOMES} from '../fleet.js'
import {appears, assertOutcome} from '../run/job.js'
import {awaiting, namesIn, savesOf, SHOW, training, until} from './training.js'

const test = gitSuite("a phase's state")

const MB = 1_000_000
const warned = (machine, pattern) => assert.match(machine.warnings.join('\n'), pattern)

test('a failure saves the state, another machine continues from it, and completion drops it', async (t) => {
  const {machine, remote} = await training(t)
  const [a, b, c] = [await machine(), await machine(), await machine()]
  const options = {state: ['out/ckpt'], output: ['out'], clean: true}
  const failed = await a.train('mkdir -p out/ckpt/empty; rmdir ckpt; echo 1 > out/ckpt/step; exit 3', options)
  assertOutcome(failed, 'failed 3')
  assert.equal(await savesOf(remote), [failed.state.saved])
  assert.equal((await resume(remote, 'model', b.here())).restored, [])

  const done = await b.train('rmdir ckpt; cp out/ckpt/step out/model', options)
  assertOutcome(done, 'ran 0')
  assert.equal(done.state, {restored: failed.state.saved, saved: null})
  assert.equal(await savesOf(remote), [])
  assert.equal(await namesIn(remote), ['model/train', 'model/train/failed'])
  assert.equal(await namesIn(b.store), ['model/train'])
  assertOutcome(await c.train('exit 1', options), 'reused 0')
  assert.equal(snapshot(join(c.cwd, 'out')), snapshot(join(b.cwd, 'out')))
  assert.equal([...a.warnings, ...b.warnings, ...c.warnings], [])
})

test('state from another source needs --resume-state, and nothing built on it is reused', async (t) => {
  const {machine, origin, remote} = await training(t)
  await (await machine()).train('echo old > ckpt/step; exit 1')
  commit(origin, {'source.txt': 'two\n'})
  const b = await machine()
  assert.is((await b.train(SHOW)).printed, '')
  warned(b, /from another source or input.*--resume-state/)
  const resumed = await b.train(`echo new >> ckpt/step; ${SHOW}`, {resumeState: true})
  assert.is(resumed.printed, 'ckpt/step:new\nckpt/step:old\n')

  const c = await machine()
  const done = await c.train('cat ckpt/step')
  assert.equal([done.status, done.printed], ['ran', 'old\nnew\n'])
  assert.equal(await savesOf(remote), [])
  const again = await (await machine()).train('ls ckpt')
  assert.equal([again.status, again.printed], ['ran', ''])
  assert.match(again.reason, 'another source or command')
})

test('each leg of a matrix keeps its own state, also after the other has completed', async (t) => {
  const {machine} = await training(t)
  const leg = async (LEG, script) => {
    const m = await machine()
    return (await withEnv({LEG}, () => m.train(script))).printed
  }
  await leg('x', 'echo x >> ckpt/leg; exit 1')
  await leg('y', 'echo y >> ckpt/leg; exit 1')
  assert.equal([await leg('x', 'cat ckpt/leg'), await leg('y', 'cat ckpt/leg')], ['x\n', 'y\n'])
})

test('a restore leaves exactly the save, and the store has whatever it displaced', async (t) => {
  const {machine, w} = await training(t)
  const a = await machine()
  const ckpt = join(a.cwd, 'ckpt')
  writeTree(ckpt, {mine: 'only copy'})
  await a.train('echo 1 > ckpt/a; echo 1 > ckpt/b; exit 1')
  const saved = snapshot(ckpt)
  assert.equal(Object.keys(saved), ['a', 'b'])
  writeTree(ckpt, {a: '2', 'new/c': 'half', 'empty/': ''})
  const newer = snapshot(ckpt)
  await a.train('exit 1')
  assert.equal(snapshot(ckpt), saved)
  warned(a, 'model/train/displaced')
  await pull(a.store, 'model/train/displaced', w.path('back'))
  assert.equal(snapshot(w.path('back/ckpt')), newer)
  const copies = (await list(a.store)).artifacts.filter(({name}) => name.endsWith('/displaced'))
  assert.equal(
    copies.map(({expiresAt}) => expiresAt === null),
    [false, true],
  )
  assert.is((await a.train(SHOW, {rerun: true})).printed, '')
})

test('a credential file in the state is named, and is neither stored nor removed', async (t) => {
  const {machine} = await training(t)
  const [a, b] = [await machine(), await machine()]
  await a.train('echo 1 > ckpt/step; echo TOKEN=x > ckpt/.env; exit 1')
  warned(a, /ckpt\/\.env .* withheld/)
  assert.is((await b.train(SHOW)).printed, 'ckpt/step:1\n')
  warned(b, 'lacks ckpt/.env')
  assert.is((await a.train(SHOW)).printed, 'ckpt/.env:TOKEN=x\nckpt/step:1\n')
})

test('state is not restored from an untrusted checkpoint, a revoked key or a closed task', async (t) => {
  const {machine, keys, remote} = await training(t)
  const [task, other] = [{task: 'pr/1'}, await machine('pr')]
  await other.train('echo pr > ckpt/step; exit 1', task)
  const a = await machine()
  const refused = await withEnv({SFA_TRUSTED_KEYS: keys.main.publicKey}, () => a.train(SHOW, task))
  assertOutcome(refused, 'refused 125 untrusted')
  assert.not.ok(existsSync(join(a.cwd, 'ckpt')))
  await a.train('echo main >> ckpt/step; exit 1', task)

  const b = await machine()
  b.here()
  await revokeTrust(keys.pr.publicKey)
  assert.is((await b.train(SHOW, {...task, resumeState: true})).printed, '')
  warned(b, 'not trusted')
  await closeTask(remote, 'pr/1')
  assert.is((await (await machine()).train(SHOW, task)).printed, '')
  assert.equal(await savesOf(remote, 'pr/1'), [])
})

/** Maps `ckpt/a` shared and writable, and closes its descriptor. */
const MAP = `perl -e '
  open F, "+<", "ckpt/a"; syscall(${process.arch === 'x64' ? 9 : 222}, 0, 1, 3, 1, fileno F, 0); close F;
  open F, ">", "../mapped"; sleep 60'`

for (const [what, writer] of [
  ['open for writing', '(exec 3>> ckpt/a; touch ../mapped; exec sleep 60)'],
  ['mapped for writing', `(exec ${MAP})`],
]) {
  test(`while a descendant has a file ${what}, the earlier save stands`, async (t) => {
    const {machine, remote, w} = await training(t)
    const a = await machine()
    const {state} = await a.train('echo 1 > ckpt/a; exit 1')
    const script = `${writer} & ${awaiting('mapped')}; echo 2 > ckpt/b; sleep 0.5; touch ../waited; ${awaiting('close')}`
    const running = a.train(`${script}; kill $!; ${awaiting('end')}`, {saveEvery: 20})
    await appears(w.path('waited'))
    assert.equal(await savesOf(remote), [state.saved])
    w.tree('.', {close: ''})
    await until(async () => (await savesOf(remote))[0] !== state.saved, 'a save')
    w.tree('.', {end: ''})
    assertOutcome(await running, 'ran 0')
  })
}

test('files that change between the first and the last being read are not saved', async (t) => {
  const {machine, remote, w} = await training(t)
  const a = await machine()
  const steps = [2]
  const change = (target) =>
    new Proxy(target, {
      get(_, name) {
        if (name === 'withSignal') return (signal) => change(target.withSignal(signal))
        // A write to the store begins after the state has been listed, and before it is read.
        if (name === 'begin' && existsSync(w.path('written')) && steps.pop())
          writeTree(a.cwd, {'ckpt/new': '2\n', 'ckpt/a': '2\n'})
        return typeof target[name] === 'function' ? target[name].bind(target) : target[name]
      },
    })
  const b = await machine('main', {store: change(a.store)})
  await b.train('echo 1 > ckpt/a; touch ../written; exit 1', {cwd: a.cwd})
  assert.equal([steps, await namesIn(remote)], [[], ['model/train/state']])
  assert.is((await (await machine()).train(SHOW)).printed, 'ckpt/a:2\nckpt/new:2\n')
})

test('a save between two files of a step is what a kill at that moment would leave, whenever the second comes', async (t) => {
  const {machine, remote, w} = await training(t)
  const a = await machine()
  let begun = 0
  const change = (target) =>
    new Proxy(target, {
      get(_, name) {
        if (name === 'withSignal') return (signal) => change(target.withSignal(signal))
        // Between the listing and the reading, the command ends its step and begins the next.
        if (name === 'begin' && existsSync(w.path('written')) && begun++ === 0)
          writeTree(a.cwd, {'ckpt/weights': '1\n', 'ckpt/index': '2\n'})
        return typeof target[name] === 'function' ? target[name].bind(target) : target[name]
      },
    })
  const b = await machine('main', {store: change(a.store)})
  const running = b.train(`echo 1 > ckpt/index; touch ../written; ${awaiting('end')}; exit 1`, {
    cwd: a.cwd,
    saveEvery: 200,
  })
  await until(async () => (await savesOf(remote)).length > 0, 'a save')
  const {printed} = await (await machine()).train(SHOW)
  w.tree('.', {end: ''})
  await running
  // The listed files with their later content would be index 2 alone, which never was on disk.
  assert.is(printed, 'ckpt/index:2\nckpt/weights:1\n')
})

test('what a command was writing when it was killed is not saved', async (t) => {
  const {machine, w} = await training(t)
  const a = await machine()
  await a.train('echo whole > ckpt/a; exit 1')
  for (const script of ['exec 3> ckpt/a; echo half >&3; sleep 1; kill -9 $$', 'echo half > ckpt/a; kill -9 $$']) {
    const killed = await a.train(script, {saveEvery: 20})
    assert.equal([killed.exitCode, killed.state.saved], [137, null])
  }
  const stop = new AbortController()
  const stalled = a.train('sleep 60 & exec 3> ckpt/a; echo half >&3; touch ../half; wait', {signal: stop.signal})
  await appears(w.path('half'))
  stop.abort()
  assert.equal([(await stalled).exitCode, (await stalled).state.saved], [143, null])
  warned(a, 'ckpt/a half written')
  assert.is((await (await machine()).train(SHOW)).printed, 'ckpt/a:whole\n')
})

/** A remote that counts the bytes written to it and read from it, and whose writes fail while `isDown`. */
function watchedRemote() {
  const watched = {written: 0, read: 0, isDown: false}
  const backend = intercept(new MemoryBackend(), async ({method, args}, send) => {
    if (['write', 'swap'].includes(method) && watched.isDown) throw unavailable()
    if (['write', 'swap'].includes(method))
      watched.written += args.findLast((each) => each instanceof Uint8Array).length
    const result = await send()
    if (method === 'readRange') watched.read += result?.length ?? 0
    return result
  })
  return Object.assign(watched, {remote: remoteOn(backend)})
}

test('a save sends only what changed, also on a fresh machine, and an unchanged state nothing', async (t) => {
  const {machine, w} = await training(t)
  const watched = watchedRemote()
  const {remote} = watched
  w.tree('.', {big: noise(4 * MB)})
  await (await machine()).train('cp ../big ckpt/; exit 1', {remote})
  assert.ok(watched.written > 4 * MB && watched.read < MB, JSON.stringify(watched))
  watched.written = 0
  const {state} = await (await machine()).train('echo more >> ckpt/big; exit 1', {remote})
  assert.ok(state.saved && watched.written < MB / 2, `${watched.written}`)

  const {revision} = await showCheckpoint(remote, 'model')
  const same = await (await machine()).train('sleep 0.2; touch ckpt/big; sleep 0.3; exit 1', {remote, saveEvery: 20})
  assert.equal(same.state, {restored: state.saved, saved: null})
  assert.is((await showCheckpoint(remote, 'model')).revision, revision + 1)
})

for (const kind of ['a directory', 'a server']) {
  test(`two phases save side by side on ${kind}, and old saves do not pile up`, async (t) => {
    const {machine, remote, w} = await training(t, HOMES[kind])
    const home = kind === 'a server' ? await w.open('served') : remote
    const a = await machine()
    let isOver = false
    const rounds = [1, 2, 3]
    const runs = ['one', 'two'].map((phase) => {
      const steps = rounds.map((n) => `head -c ${MB} /dev/urandom > ${phase}; ${awaiting(`go${n}`)}`)
      return a.train(`${steps.join('; ')}; exit 1`, {phase, state: [phase], scope: ['source.txt'], saveEvery: 20})
    })
    let seen = []
    const bothSaved = async () => (await savesOf(remote)).filter((id) => !seen.includes(id)).length === 2
    await until(bothSaved, 'the first saves')
    const collecting = until(() => gc(home).then(() => isOver), 'the end')
    for (const n of rounds) {
      await until(bothSaved, 'two saves')
      seen = await savesOf(remote)
      w.tree('.', {[`go${n}`]: ''})
    }
    for (const report of await Promise.all(runs)) assertOutcome(report, 'failed 1')
    isOver = true
    await collecting
    await gc(home)
    assert.equal(
      a.warnings.filter((text) => !text.startsWith('Waiting for')),
      [],
    )
    for (const repository of [home, a.store]) {
      assert.equal(await namesIn(repository), ['model/one/state', 'model/two/state'])
      assert.ok((await stats(repository)).storedBytes < 2.5 * MB)
    }
    const b = await machine()
    await b.train('exit 1', {phase: 'two', state: ['two'], scope: ['source.txt']})
    assert.is(b.read('two'), a.read('two'))
  })
}

for (const by of ['the same run', 'retry']) {
  test(`a save that fails leaves the command running, and ${by} publishes the local copy`, async (t) => {
    const {machine, w} = await training(t)
    const watched = watchedRemote()
    const {remote} = watched
    const a = await machine()
    const script = `touch ../started; ${awaiting('down')}; echo 1 > ckpt/step; ${awaiting('go')}; echo 2 > ckpt/step; exit 1`
    const running = a.train(script, {remote, saveEvery: 20})
    await appears(w.path('started'))
    watched.isDown = true
    w.tree('.', {down: ''})
    await until(() => a.warnings.some((text) => text.includes('A save of the state failed')), 'a warning')
    w.tree('.', {go: ''})
    const {exitCode, errors} = await running
    assert.equal([exitCode, errors[0].code], [1, 'unavailable'])
    assert.match(errors[0].hint, 'sfa retry')
    rmSync(join(a.cwd, 'ckpt'), {recursive: true})
    await gc(a.store)
    watched.isDown = false
    if (by === 'retry') assert.is((await retry(a.store, {remote})).published.length, 1)
    assert.is((await (by === 'retry' ? await machine() : a).train(SHOW, {remote})).printed, 'ckpt/step:2\n')
    assert.equal((await retry(a.store, {remote})).published, [])
  })
}

test('a state that cannot work is refused before the command starts', async (t) => {
  const {machine, w} = await training(t)
  const a = await machine()
  symlinkSync(w.path(), join(a.cwd, 'link'))
  for (const [options, message] of [
    [{state: ['link']}, 'symbolic link'],
    [{}, 'could not tell'],
    [{state: ['source.txt'], resumeState: true}, 'part of the source'],
    [{state: ['.']}, 'below the working directory'],
    [{scope: ['ckpt/data']}, 'lies in --state'],
    [{state: [], resumeState: true}, 'needs --state'],
    [{saveEvery: 0}, 'longer than 0'],
  ]) {
    const report = await a.train('true', options)
    assertOutcome(report, 'refused 125 usage')
    assert.match(report.errors[0].message, message)
  }
  assert.not.ok(existsSync(join(a.cwd, 'ckpt')))
})

test.run()

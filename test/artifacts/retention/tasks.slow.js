import {cpSync, readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs'
import * as sfa from 'sfa'
import * as assert from 'uvu/assert'
import {toArray} from '#src/platform/pipeline.js'
import {updateRefs} from '#src/repository/update-refs.js'
import {connect} from '../../server/site.js'
import {machines, refused} from '../../signing/machines.js'
import {HOUR} from '../../support/artifacts.js'
import {moveClock} from '../../support/clock.js'
import {NO_SEAWEEDFS, startSeaweedFs} from '../../support/s3-servers.js'
import {suite} from '../../support/suite.js'
import {fails, workspace} from '../../support/workspace.js'
import {grow} from '../../tasks/checkpoints/long-chains.js'

const test = suite('retention of tasks')
const namesOf = (tasks = []) => tasks.map(({task}) => task)
const keysIn = async (home) => (await toArray(home.listRefs(''))).map(({key}) => key)
const collect = async (home) => namesOf((await sfa.gc(home)).removedTasks)
const isTask = ({key}) => key === 'task/job'
const isSegment = ({key}) => /@[0-9a-f]{64}$/.test(key)
const revisions = async (home) => (await sfa.logCheckpoints(home, 'job')).checkpoints.length

/** Each gives a repository as an admin opens it, and as the machines that work on tasks do. */
const HOMES = {
  'a store': (t, w) => w.open('home').then((home) => [home, home]),
  'a directory': (t, w) => w.remote().then((home) => [home, home]),
  async S3(t) {
    const server = await startSeaweedFs()
    t.after(server.stop)
    Object.assign(process.env, server.env)
    t.after(() => Object.keys(server.env).forEach((name) => delete process.env[name]))
    const home = await connect(t, server.freshUrl())
    return [home, home]
  },
  async 'a server'(t, w) {
    const served = await w.open('served')
    const server = await sfa.serve(served, {listen: '127.0.0.1:0'})
    t.after(() => server.close())
    const as = async (rights) => connect(t, server.url, {token: (await sfa.createToken(served, rights)).token})
    return [await as({admin: true}), await as({read: ['task/**'], write: ['task/**']})]
  },
}

/** Two machines with one key, and a home that keeps no ended task. */
async function scene(t, kind = 'a directory') {
  const w = machines(t)
  const b = await w.machine('b')
  const a = await w.machine('a', {key: b.key})
  const [admin, home] = await HOMES[kind](t, w)
  await sfa.setRetention(admin, 'task/**', {keepFor: 0})
  const save = (machine, task = 'job', options = {}) =>
    sfa.saveCheckpoint(home.local ? home : machine.store, task, {
      cwd: machine.enter().cwd,
      remote: home.local ? undefined : home,
      ...options,
    })
  return {w, a, b, admin, home, save}
}

/** A repository on which `step` runs before each change of a commit that touches a task's refs, which are made one by one. */
function stepping(repository, step) {
  const begin = async (options) => {
    const transaction = await repository.begin(options)
    const commit = transaction.commit.bind(transaction)
    transaction.commit = async (changes) => {
      for (const change of changes) {
        await step(change)
        if (!(await commit([change]))) return false
      }
      return true
    }
    return transaction
  }
  const proxy = new Proxy(repository, {
    get(target, name) {
      if (name === 'begin') return begin
      if (name === 'withSignal') return () => proxy
      return typeof target[name] === 'function' ? target[name].bind(target) : target[name]
    },
  })
  return proxy
}

/** Runs `work` once, just before the first change that `test` picks. */
function before(repository, test, work) {
  let isDone = false
  return stepping(repository, async (change) => {
    if (isDone || !test(change)) return
    isDone = true
    await work()
  })
}

const setValue = (home, key, change) =>
  updateRefs(home, {}, async () => {
    const ref = await home.readRef(key)
    const content = change && {...ref.content, value: change(ref.content.value)}
    return {changes: [{key, expect: ref.generation, content}], bases: [ref]}
  })

for (const kind of Object.keys(HOMES)) {
  const removes = async (t) => {
    const {a, b, admin, home, save} = await scene(t, kind)
    await save(b)
    a.enter()
    await grow(home, 25)
    await sfa.closeTask(home, 'job')
    await save(a, 'open')
    const {endedAt} = (await sfa.gc(admin, {dryRun: true})).removedTasks[0]
    const {freedBytes, ...dry} = await sfa.gc(admin, {dryRun: true})
    const removedTasks = [{task: 'job', endedAt}]
    assert.equal(dry, {removed: [], kept: [], removedTasks, keptTasks: [{task: 'open', reason: 'open'}]})
    assert.is(await revisions(home), 26)

    const result = await sfa.gc(admin)
    assert.equal(result.removedTasks, removedTasks)
    assert.ok(freedBytes > 0 && result.freedBytes > 0)
    assert.equal(
      (await keysIn(admin)).filter((key) => !key.startsWith('token/')),
      ['retention', 'task/open'],
    )
    assert.equal((await sfa.findTasks(home, {query: 'job'})).tasks, [])
    assert.is((await sfa.verify(admin)).ok, true)
    assert.is('removedTasks' in (await sfa.gc(admin)), false)

    // One machine saw it end, and the other saw only its start.
    for (const machine of [a, b]) {
      machine.enter()
      await fails('not-found', sfa.showCheckpoint(home, 'job'))
    }
    assert.is((await save(a)).revision, 1)
    assert.is((await save(b, 'job', {next: 'more'})).revision, 2)
    await setValue(admin, 'task/job', null)
    for (const machine of [a, b]) {
      machine.enter()
      await refused('stale', 'vanished', sfa.showCheckpoint(home, 'job'))
    }
  }
  test(`gc removes an ended task from ${kind}, and a new one may take its name`, removes, {
    skip: kind === 'S3' && NO_SEAWEEDFS,
  })
}

test('only a pattern under task/ removes a task, after the longest time that such a rule gives', async (t) => {
  const {a, home, save} = await scene(t, 'a store')
  await sfa.unsetRetention(home, 'task/**')
  for (const task of ['pr/1', 'pr/2', 'main']) await save(a, task).then(() => sfa.closeTask(home, task))
  for (const glob of ['**', '*/**', '{task,x}/**', 'pr/*']) await sfa.setRetention(home, glob, {keepFor: 0})
  assert.equal(await collect(home), [])

  const warnings = []
  const onWarning = (text) => warnings.push(text)
  await sfa.setRetention(home, 'task/pr/*', {keepFor: HOUR, onWarning})
  await sfa.setRetention(home, 'task/pr/2', {keepFor: 3 * HOUR, onWarning})
  await sfa.setRetention(home, 'task/none', {keepFor: 0, onWarning})
  assert.equal(warnings, ['The retention pattern task/none matches no task.'])
  assert.equal((await sfa.gc(home, {dryRun: true})).keptTasks, [
    {task: 'pr/1', reason: 'keep-for'},
    {task: 'pr/2', reason: 'keep-for'},
  ])
  t.after(moveClock(() => 2 * HOUR))
  assert.equal(await collect(home), ['pr/1'])
})

test('a rule for tasks takes only a time, and leaves their artifacts to the rules for names', async (t) => {
  const {a, home} = await scene(t, 'a store')
  for (const options of [{keepLast: 1}, {keepLast: 1, keepFor: 1}, {}])
    await fails('usage', sfa.setRetention(home, 'task/*', options))
  await fails('usage', sfa.setRetention(home, 'task/**/{*,a}', {keepFor: 1}))
  await sfa.push(home, `${a.cwd}/input.txt`, {name: 'task'})
  await sfa.run(home, ['touch', 'out'], {cwd: a.cwd, task: 'job', phase: 'p', input: ['input.txt'], output: ['out']})
  await sfa.closeTask(home, 'job')
  assert.equal(await collect(home), ['job'])
  assert.equal((await sfa.list(home)).artifacts.map(({name}) => name).sort(), ['job/p', 'task'])
})

test('the commands show a rule for tasks, and what gc does by it', async (t) => {
  const w = workspace(t)
  for (const task of ['done', 'open']) await w.sfa(['checkpoint', 'save', task])
  await w.sfa(['checkpoint', 'close', 'done'])
  const lines = async (...args) => (await w.sfa(args)).stdout.replace(/[\d.]+ k?B/, 'SIZE').split('\n')
  await w.sfa(['retention', 'set', 'task/*', '--keep-for', '1ms'])
  assert.equal(await lines('retention', 'list'), ['tasks  task/*  keep tasks for 1ms after they end', ''])
  assert.equal(await lines('gc', '--dry-run'), [
    'remove  task/done  it ended before --keep-for',
    'keep    task/open  it has not ended',
    'Would remove 0 versions, 1 task and free about SIZE',
    '',
  ])
  assert.equal(namesOf((await w.sfa(['gc', '--json'])).json.removedTasks), ['done'])
})

test("a task's age on a remote is by the remote's clock", async (t) => {
  const {a, home, save} = await scene(t)
  await sfa.setRetention(home, 'task/**', {keepFor: HOUR})
  const withClock = async (shift, work) => {
    const [Real, remote] = [Date, await connect(t, home.location)]
    globalThis.Date = class extends Real {
      static now = () => Real.now() + shift
      constructor(time = Date.now()) {
        super(time)
      }
    }
    return work(remote).finally(() => (globalThis.Date = Real))
  }
  await save(a)
  const {createdAt} = await withClock(-5 * HOUR, (remote) => sfa.closeTask(remote, 'job'))
  assert.ok(Date.parse(createdAt) < Date.now() - 4 * HOUR)
  assert.equal(await collect(home), [])
  assert.equal(await withClock(5 * HOUR, collect), [])

  // An earlier release leaves only the checkpoint's own time.
  await setValue(home, 'task/job', (value) => ({...value, closedAt: undefined}))
  assert.equal((await sfa.gc(home)).removedTasks, [{task: 'job', endedAt: createdAt}])
})

test('a ref that calls an open task closed does not get it removed', async (t) => {
  const {a, admin, home, save} = await scene(t, 'a server')
  await save(a)
  await setValue(home, 'task/job', (value) => ({...value, closed: true, closedAt: new Date(0).toISOString()}))
  assert.equal(await collect(admin), [])
})

test('a machine whose record is from an earlier release accepts the removal, and guards the next task', async (t) => {
  const {w, a, b, home, save} = await scene(t)
  for (const next of ['one', 'two']) await save(b, 'job', {next})
  for (const file of readdirSync(b.config('tasks')).filter((name) => !name.startsWith('remote-'))) {
    const {head, outputs} = JSON.parse(readFileSync(b.config('tasks', file)))
    writeFileSync(b.config('tasks', file), JSON.stringify({head, outputs}))
  }
  await sfa.closeTask(a.enter() && home, 'job')
  await collect(home)
  await save(a)
  cpSync(home.location, w.path('backup'), {recursive: true})
  assert.is((await save(b, 'job', {next: 'new'})).revision, 2)
  rmSync(home.location, {recursive: true})
  cpSync(w.path('backup'), home.location, {recursive: true})
  await refused('stale', 'rolled-back', sfa.showCheckpoint(await w.remote(), 'job'))
})

test("a store's open copy does not bring back a task that ended on the remote", async (t) => {
  const {a, b, home, save} = await scene(t)
  await b.enter().save('job', {done: ['old']})
  await save(b)
  await sfa.closeTask(a.enter() && home, 'job')
  await collect(home)
  const warnings = []
  const {revision, completedPhases} = await save(b, 'job', {onWarning: (text) => warnings.push(text)})
  assert.equal([revision, completedPhases], [1, []])
  assert.match(warnings.join(), 'has another task named job')
  assert.equal((await sfa.showCheckpoint(b.store, 'job')).completedPhases, ['old'])
})

test('a task that is reopened while gc removes it stays whole', async (t) => {
  const {a, home} = await scene(t)
  await grow(home, 25)
  await sfa.closeTask(home, 'job')
  const reopen = async () => assert.is((await a.run('job', {remote: await connect(t, home.location)})).exitCode, 0)
  assert.equal(await collect(before(home, isTask, reopen)), [])
  assert.is(await revisions(home), 27)
  assert.is((await sfa.verify(home)).ok, true)
})

test('a run whose closed task is removed under it starts a new one', async (t) => {
  const {a, home} = await scene(t)
  await grow(home, 25)
  await sfa.closeTask(home, 'job')
  const remove = async () => assert.equal(await collect(await connect(t, home.location)), ['job'])
  const report = await a.run('job', {remote: before(home, isTask, remove)})
  assert.equal([report.exitCode, report.errors], [0, []])
  const {revision, completedPhases} = await sfa.showCheckpoint(home, 'job')
  assert.equal([revision, completedPhases], [1, ['p']])
  assert.is((await sfa.verify(home)).ok, true)
})

test('a gc that stops after any change leaves no damage, and the next one finishes', async (t) => {
  const {w, home} = await scene(t)
  await grow(home, 45)
  await sfa.closeTask(home, 'job')
  // Two tombstones record the removal. Then come the task and its four segments.
  for (let made = 1; made < 7; made++) {
    cpSync(home.location, w.path(`copy-${made}`), {recursive: true})
    const copy = await connect(t, w.path(`copy-${made}`))
    let count = 0
    const stop = () => count++ === made && Promise.reject(new sfa.SfaError('io', 'Stopped'))
    await fails('io', sfa.gc(stepping(copy, stop)))
    assert.equal((await sfa.verify(copy)).faults, [])
    if (made < 3) assert.is(await revisions(copy), 46)
    await sfa.gc(copy)
    assert.equal(await keysIn(copy), ['retention'])
  }
})

const RACES = {
  'between the removal of its ref and that of its segments': (home, other, bundle) =>
    sfa.gc(before(home, isSegment, () => sfa.importBundle(other, bundle))),
  async 'while gc removes the segments that an earlier one left'(home, other, bundle) {
    const stop = () => Promise.reject(new sfa.SfaError('io', 'Stopped'))
    await fails('io', sfa.gc(before(home, isSegment, stop)))
    await sfa.importBundle(
      before(other, isTask, () => sfa.gc(home)),
      bundle,
    )
  },
}

for (const [when, race] of Object.entries(RACES)) {
  test(`a task that is imported again ${when} has its whole history`, async (t) => {
    const {w, home} = await scene(t)
    await grow(home, 35)
    await sfa.closeTask(home, 'job')
    await sfa.createBundle(home, [], w.path('bundle'), {task: 'job'})
    await race(home, await connect(t, home.location), w.path('bundle'))
    assert.is(await revisions(home), 36)
    assert.is((await sfa.verify(home)).ok, true)
  })
}

test.run()

// Builds the first release from this repository's history, and has it share remotes and a server with today's code.
// It needs that history and npm's registry, so it is in no tier: `npm run test:released` runs it.
import {execFile, execFileSync} from 'node:child_process'
import {mkdtempSync, rmSync} from 'node:fs'
import {tmpdir} from 'node:os'
import {join} from 'node:path'
import {promisify} from 'node:util'
import * as assert from 'uvu/assert'
import {filesOfBuild} from '../remote/bucket.js'
import {servedWorkspace} from '../server/site.js'
import {snapshot} from '../support/disk.js'
import {filesOfLookAlike} from '../support/look-alikes.js'
import {NO_SEAWEEDFS, startSeaweedFs} from '../support/s3-servers.js'
import {suite} from '../support/suite.js'
import {BIN, workspace} from '../support/workspace.js'

const RELEASE = '0f5a7f6'

const built = mkdtempSync(join(tmpdir(), 'sfa-release-'))
process.once('exit', () => rmSync(built, {recursive: true}))
const build = `git archive ${RELEASE} | tar -x -C "$1" && cd "$1" && npm ci --ignore-scripts --silent && node esbuild.config.js`
execFileSync('sh', ['-ec', build, 'sh', built], {
  cwd: join(import.meta.dirname, '../..'),
  stdio: ['ignore', 'ignore', 2],
})
const [OLD, NEW] = [join(built, 'dist/sfa.cjs'), BIN]

const test = suite('a released sfa beside this one')

/** Runs `program` on an empty machine, and returns its JSON result. Without a remote, all runs share the store. */
function machines(w, remote, env) {
  let count = 0
  const place = () => (remote ? ['--remote', remote, '--store', w.path(`store-${count++}`)] : [])
  return async (program, ...args) => {
    const line = [program, ...args, ...place(), '--json']
    return JSON.parse((await promisify(execFile)(process.execPath, line, {env: {...w.env, ...env}})).stdout)
  }
}

/** One side writes a history, with enough small pushes to roll packs up. Both sides then collect, and read all of it. */
async function takeTurns(w, sfa, writer, other) {
  const live = new Map()
  const push = async (program, build, name, ...flags) => {
    const tree = w.tree(`build-${build}`, filesOfBuild(build))
    const {version} = await sfa(program, 'push', tree, '--name', name, ...flags)
    if (!flags.includes('--ttl')) live.set(`${name}@${version}`, tree)
  }
  let pulls = 0
  const assertWhole = async () => {
    for (const program of [OLD, NEW]) {
      assert.is((await sfa(program, 'verify')).ok, true)
      const listed = (await sfa(program, 'list')).artifacts.map(({name, version}) => `${name}@${version}`)
      assert.equal(listed.sort(), [...live.keys()].sort())
      for (const [ref, tree] of live) {
        await sfa(program, 'pull', ref, w.path(`out-${++pulls}`))
        assert.equal(snapshot(w.path(`out-${pulls}`)), snapshot(tree), ref)
      }
    }
  }

  for (let build = 0; build < 12; build++) await push(writer, build, 'app', ...(build < 11 ? ['--ttl', '1s'] : []))
  await push(writer, 12, 'run-12', '--pin', 'release')
  await push(other, 13, 'app')
  await sfa(writer, 'gc')
  await push(other, 14, 'run-14')
  await sfa(other, 'rm', 'app@12')
  live.delete('app@12')
  await sfa(other, 'gc', '--compact')
  await push(writer, 15, 'run-15')
  await sfa(writer, 'gc')
  await assertWhole()
}

for (const [order, writer, other] of [
  ['this one first', NEW, OLD],
  ['the release first', OLD, NEW],
]) {
  test(`on a directory, ${order}`, (t) => {
    const w = workspace(t)
    return takeTurns(w, machines(w, w.path('remote')), writer, other)
  })

  const onS3 = async (t) => {
    const [w, server] = [workspace(t), await startSeaweedFs()]
    t.after(server.stop)
    await takeTurns(w, machines(w, server.freshUrl(), server.env), writer, other)
  }
  test(`on S3, ${order}`, onS3, {skip: NO_SEAWEEDFS})
}

test('on this server, whose store the release then collects and verifies', async (t) => {
  const w = await servedWorkspace(t)
  await takeTurns(w, machines(w, w.url, {SFA_TOKEN: w.admin}), NEW, OLD)
  for (const command of ['gc', 'verify'])
    await promisify(execFile)(process.execPath, [OLD, command, '--store', w.path('served')], {env: w.env})
})

/** Pushes four look-alikes, and returns the last. */
async function pushLookAlikes(w, sfa) {
  const trees = [1, 2, 3, 4].map((build) => w.tree(`alike-${build}`, filesOfLookAlike(build)))
  for (const tree of trees) await sfa(OLD, 'push', tree, '--name', 'app')
  return trees.at(-1)
}

const codeOf = (running) => running.catch(({stdout}) => JSON.parse(stdout).error.code)

test('the release reads and collects a store that a plain gc has regrouped', async (t) => {
  const w = workspace(t)
  const sfa = machines(w)
  const tree = await pushLookAlikes(w, sfa)
  assert.ok((await sfa(NEW, 'gc')).freedBytes > 1_500_000)
  await sfa(OLD, 'rm', 'app@1')
  await sfa(OLD, 'gc', '--compact')
  for (const program of [OLD, NEW]) assert.is((await sfa(program, 'verify')).ok, true)
  await sfa(OLD, 'pull', 'app', w.path('out'))
  assert.equal(snapshot(w.path('out')), snapshot(tree))
})

for (const kind of ['store', 'remote']) {
  test(`the release refuses a ${kind} with wide frames by name, and changes nothing in it`, async (t) => {
    const w = workspace(t)
    const sfa = machines(w, kind === 'remote' && w.path(kind))
    const tree = await pushLookAlikes(w, sfa)
    await sfa(NEW, 'gc', '--aggressive')
    const before = snapshot(w.path(kind))
    for (const args of [['list'], ['pull', 'app', w.path('out')], ['push', tree], ['verify'], ['gc'], ['repair']])
      assert.is(await codeOf(sfa(OLD, ...args)), 'unsupported-format', args[0])
    assert.equal(snapshot(w.path(kind)), before)
  })
}

test('the release pulls from this server after an aggressive gc', async (t) => {
  const w = await servedWorkspace(t)
  const sfa = machines(w, w.url, {SFA_TOKEN: w.admin})
  const tree = await pushLookAlikes(w, sfa)
  assert.ok((await sfa(NEW, 'gc', '--aggressive')).freedBytes > 1_500_000)
  await sfa(OLD, 'pull', 'app', w.path('out'))
  assert.equal(snapshot(w.path('out')), snapshot(tree))
})

test('the release removes nothing for a rule for tasks, and uses the name of a removed task', async (t) => {
  const w = workspace(t)
  const sfa = machines(w, w.path('remote'))
  await sfa(NEW, 'key', 'generate')
  await sfa(NEW, 'push', w.tree('build', filesOfBuild(0)), '--name', 'task')
  for (const command of ['save', 'close']) await sfa(NEW, 'checkpoint', command, 'job')
  await sfa(NEW, 'retention', 'set', 'task/**', '--keep-for', '1ms')
  assert.equal((await sfa(OLD, 'gc')).removed, [])
  assert.is((await sfa(OLD, 'checkpoint', 'show', 'job')).closed, true)
  assert.is((await sfa(NEW, 'gc')).removedTasks.length, 1)
  assert.is((await sfa(OLD, 'verify')).ok, true)
  rmSync(join(w.env.SFA_CONFIG_DIR, 'tasks'), {recursive: true})
  assert.is((await sfa(OLD, 'checkpoint', 'save', 'job')).revision, 1)
})

/** This one signs and moves a pin. The release reads that, pins, and collects all that it can. The rollback still works. */
async function releaseBeside(w, sfa) {
  await sfa(NEW, 'key', 'generate')
  const trees = [0, 1, 2].map((build) => w.tree(`build-${build}`, filesOfBuild(build)))
  const release = (tree) =>
    sfa(NEW, 'push', tree, '--name', 'app', '--sign', '--ttl', '1ms', '--pin', 'prod', '--force')
  const [, {id}] = [await release(trees[0]), await release(trees[1])]
  await sfa(NEW, 'label', 'app', 'approved=yes')
  await sfa(OLD, 'pin', 'pin/prod', '--as', 'old')
  await sfa(OLD, 'gc', '--compact', '--max-size', '1')
  assert.is((await sfa(OLD, 'verify')).ok, true)
  assert.equal(
    (await sfa(OLD, 'pins')).pins.map((pin) => [pin.label, pin.id]),
    [
      ['old', id],
      ['prod', id],
    ],
  )
  assert.equal((await sfa(NEW, 'show', 'pin/old')).addedLabels, {approved: 'yes'})
  await sfa(NEW, 'bundle', 'create', 'pin/prod', '--output', w.path('bundle'))
  assert.is((await sfa(OLD, 'bundle', 'verify', w.path('bundle'))).ok, true)

  await sfa(NEW, 'gc', '--compact')
  await sfa(NEW, 'pin', 'pin/prod@-1', '--force')
  for (const program of [OLD, NEW]) await sfa(program, 'gc', '--compact')
  for (const [i, [program, tree, ...args]] of [
    [OLD, trees[0], 'pin/prod'],
    [NEW, trees[0], 'pin/prod', '--signed'],
    [NEW, trees[1], 'pin/prod@-1', '--signed'],
  ].entries()) {
    await sfa(program, 'pull', ...args, w.path(`out-${i}`))
    assert.equal(snapshot(w.path(`out-${i}`)), snapshot(tree))
  }
  await sfa(OLD, 'push', trees[2], '--name', 'app', '--pin', 'prod', '--force')
  assert.equal(
    (await sfa(NEW, 'pins', '--log', 'prod')).moves.map(({target}) => target.version),
    [3, 1, 2, 1],
  )
}

for (const [kind, remote] of Object.entries({'a store': undefined, 'a directory': 'remote'})) {
  test(`a signed release on ${kind}`, (t) => {
    const w = workspace(t)
    return releaseBeside(w, machines(w, remote && w.path(remote)))
  })
}

test('a signed release on this server', async (t) => {
  const w = await servedWorkspace(t)
  await releaseBeside(w, machines(w, w.url, {SFA_TOKEN: w.admin}))
})

/** Serves the workspace's store `served` with the release, and returns machines that have a token with these rights. */
async function onReleasedServer(t, w, ...rights) {
  const store = ['--store', w.path('served')]
  const token = String(
    execFileSync(process.execPath, [OLD, 'token', 'create', ...rights, ...store], {env: w.env}),
  ).trim()
  const server = execFile(process.execPath, [OLD, 'serve', '--listen', '127.0.0.1:0', ...store], {env: w.env})
  t.after(() => server.kill('SIGKILL'))
  const url = await new Promise((resolve) => server.stdout.once('data', (line) => resolve(/http\S+/.exec(line)[0])))
  return Object.assign(machines(w, url, {SFA_TOKEN: token}), {url})
}

test("on the release's server", async (t) => {
  const w = workspace(t)
  const sfa = await onReleasedServer(t, w, '--admin')
  await takeTurns(w, sfa, NEW, OLD)
  assert.is(await codeOf(sfa(NEW, 'gc', '--aggressive')), 'unsupported-format')
})

test("the release's server takes a writer's push and pin, and refuses its signature by name", async (t) => {
  const w = workspace(t)
  const sfa = await onReleasedServer(t, w, '--read', '**', '--write', '**')
  await sfa(NEW, 'key', 'generate')
  const tree = w.tree('build', filesOfBuild(0))
  await sfa(NEW, 'push', tree, '--pin', 'prod')
  assert.equal((await sfa(NEW, 'show', 'pin/prod')).attestations, [])
  for (const args of [
    ['push', tree, '--sign'],
    ['verify', 'pin/prod', '--signed'],
  ])
    assert.is(await codeOf(sfa(NEW, ...args)), 'unsupported-format')
  assert.is((await sfa(NEW, 'list')).artifacts.length, 1)
})

test("the release's server refuses share links by name, and any token with limits that it would ignore", async (t) => {
  const w = workspace(t)
  const sfa = await onReleasedServer(t, w, '--admin')
  await sfa(NEW, 'push', w.tree('build', filesOfBuild(0)))
  assert.is(await codeOf(sfa(NEW, 'share', 'build')), 'unsupported-format')
  for (const limit of ['--max-ttl=1d', '--max-stored=1G']) {
    const {token} = await machines(w)(NEW, 'token', 'create', '--root', w.path('served'), '--read', '**', limit)
    assert.is(await codeOf(machines(w, sfa.url, {SFA_TOKEN: token})(NEW, 'list')), 'unauthorized')
  }
})

test('the release is held to a limit on the ttl, and what it writes to a store is found by label', async (t) => {
  const w = await servedWorkspace(t)
  const tree = w.tree('build', filesOfBuild(0))
  const limited = machines(w, w.url, {SFA_TOKEN: (await w.client({write: ['**'], maxTtl: 86_400_000})).token})
  assert.is(await codeOf(limited(OLD, 'push', tree)), 'unauthorized')
  await limited(OLD, 'push', tree, '--ttl', '1d')

  const sfa = machines(w)
  for (const program of [NEW, OLD, NEW]) await sfa(program, 'push', tree, '--label', 'os=linux')
  const found = async () => (await sfa(NEW, 'list', '--label', 'os=linux')).artifacts.map(({version}) => version)
  assert.equal(await found(), [3, 2, 1])
  await sfa(NEW, 'gc')
  assert.equal(await found(), [3, 2, 1])
})

test.run()

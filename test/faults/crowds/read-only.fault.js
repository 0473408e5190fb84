import {execFileSync} from 'node:child_process'
import {readFileSync, rmSync} from 'node:fs'
import * as sfa from 'sfa'
import * as assert from 'uvu/assert'
import {connect, read, startServer} from '../../server/site.js'
import {snapshot} from '../../support/disk.js'
import {noSmallDisk} from '../../support/mounts.js'
import {asStranger, noStranger} from '../../support/stranger.js'
import {suite, tally} from '../../support/suite.js'
import {setEnv, workspace} from '../../support/workspace.js'
import {contract} from '../../tasks/structured/desk.js'
import {builds} from './builds.js'

const test = suite('a store that cannot be written')

/** Each with what it must print. `out` is where a command writes. */
const READING = {
  list: /app@2.*app@1/s,
  'show app@1 --files': /bin\/app/,
  'diff app@1 app@2': /lib\/own/,
  stats: /\b2\b/,
  pins: /stable +app@1/,
  'retention list': /app/,
  verify: /\b2\b/,
  'verify pin/stable': /\b1\b/,
  'gc --dry-run': /Would remove 0 versions/,
  'cat app:README.md': /^The same in every build\n$/,
  'preview app:README.md': /The same in every build/,
  'pull pin/stable out/pulled': /app@1/,
  'download app@1:bin/app --output out/downloaded': /app/,
  'export app@1 --output out/tar': /app/,
  'bundle create app@1 --task plain --output out/bundle': /app@1/,
  'checkpoint show plain': /Ship it/,
  'checkpoint log plain': /\b1\b/,
  'checkpoint export plain --output out/envelope': /plain/,
  'checkpoint resume plain --into out/resumed': /Ship it/,
  'task find login': /job/,
  'task show job': /Mend the login page/,
  'worker list': /builder/,
  'worker show builder': /builder/,
  'token list --root served': /\*\*/,
}
const WRITING = ['push builds/1 --name app', 'pin app@2', 'unpin stable', 'rm app@2', 'gc', 'checkpoint close plain']

async function filledWorkspace(t) {
  const w = workspace(t)
  w.env.SFA_STORE = w.path('served')
  setEnv(t, {SFA_CONFIG_DIR: w.env.SFA_CONFIG_DIR})
  const {source} = builds(w)
  const store = await sfa.openStore({path: w.path('served')})
  await sfa.push(store, source(1), {name: 'app', pin: 'stable'})
  await sfa.push(store, source(2), {name: 'app'})
  await sfa.setRetention(store, 'app', {keepLast: 5})
  await sfa.createTask(store, contract(), {cwd: w.path()})
  await sfa.addWorker(store, 'builder', {root: source(1)})
  const {token} = await sfa.createToken(store, {read: ['**']})
  await store.close()
  assert.is((await w.sfa(['checkpoint', 'save', 'plain', '--artifact', 'app@1', '--next', 'Ship it'])).status, 0)
  w.tree('out', {})
  return {...w, token}
}

async function assertServesReaders(t, w, user) {
  const before = snapshot(w.path('served'))
  const problems = []
  for (const [line, expected] of Object.entries(READING)) {
    const {status, stdout, stderr} = await w.sfa(line.split(' '), user)
    if (status !== 0 || !expected.test(stdout)) problems.push(`sfa ${line}: exit ${status}\n${stdout}${stderr}`)
  }
  for (const line of WRITING) {
    const {json, stdout} = await w.sfa([...line.split(' '), '--json'], user)
    if (json?.error?.code !== 'io') problems.push(`sfa ${line}: ${stdout}`)
  }
  assert.equal(problems, [])

  const build = snapshot(w.path('builds/1'))
  const program = readFileSync(w.path('builds/1/bin/app'))
  assert.equal([snapshot(w.path('out/pulled')), snapshot(w.path('out/resumed'))], [build, build])
  assert.ok(program.equals(readFileSync(w.path('out/downloaded'))))
  assert.ok(program.equals(execFileSync('tar', ['-xOf', w.path('out/tar'), 'bin/app'])))
  assert.ok((await sfa.verifyBundle(w.path('out/bundle'))).ok)
  assert.is((await sfa.verifyCheckpointFile(w.path('out/envelope'))).task, 'plain')

  const {url} = await startServer({...w, start: (args) => w.start(args, user)})
  assert.ok(program.equals(await read(await connect(t, url, {token: w.token}), 'pin/stable:bin/app')))
  assert.equal(snapshot(w.path('served')), before)
  tally('reading commands on a store that cannot be written', Object.keys(READING).length + 1)
}

test(
  'on a read-only mount it serves every reading command, and refuses writes as io',
  async (t) => {
    const w = await filledWorkspace(t)
    execFileSync('mount', ['--bind', '-o', 'ro', w.path('served'), w.path('served')])
    t.after(() => execFileSync('umount', ['--lazy', w.path('served')]))
    await assertServesReaders(t, w, {})
  },
  {skip: noSmallDisk},
)

test(
  'without permission to write, and with no index or lock files, it does the same',
  async (t) => {
    const w = await filledWorkspace(t)
    for (const name of ['index', 'lock', 'gc.lock']) rmSync(w.path('served', name), {recursive: true, force: true})
    const user = asStranger(w)
    execFileSync('chmod', ['-R', 'a-w', w.path('served')])
    await assertServesReaders(t, w, user)
  },
  {skip: noStranger},
)

test.run()

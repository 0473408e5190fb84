// Installs sfa outside the checkout in each way that the README gives, and uses it there. It needs the npm registry, so
// it is no part of `npm test`.
import {execFile, execFileSync, spawn} from 'node:child_process'
import {randomBytes} from 'node:crypto'
import {once} from 'node:events'
import {copyFileSync, mkdirSync, mkdtempSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs'
import {tmpdir} from 'node:os'
import {join} from 'node:path'
import {createInterface} from 'node:readline'
import {pathToFileURL} from 'node:url'
import {promisify} from 'node:util'
import {Client} from '@modelcontextprotocol/client'
import {StdioClientTransport} from '@modelcontextprotocol/client/stdio'
import * as assert from 'uvu/assert'
import {requireIdentical} from '../bench/trees.js'
import {suite} from '../support/suite.js'
import {buildArchive, checkout} from './archives.js'
import {footprint, LIMITS} from './footprint.js'

/** Several times what it takes for push and pull to start threads. */
const LARGE_BYTES = 24 * 1024 * 1024
const SLOW = {timeout: 15 * 60_000}

const gitUrl = `git+${pathToFileURL(checkout)}`
const {dependencies} = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'))

const root = mkdtempSync(join(tmpdir(), 'sfa-package-'))
process.on('exit', () => rmSync(root, {recursive: true, force: true}))

// `npm run` points these at the checkout.
const inherited = Object.entries(process.env).filter(([name]) => !/^(SFA_|npm_config_local_prefix$)/.test(name))
const PATH = process.env.PATH.split(':').filter((directory) => !directory.endsWith('node_modules/.bin'))
const env = {
  ...Object.fromEntries(inherited),
  PATH: PATH.join(':'),
  npm_config_audit: 'false',
  npm_config_prefer_offline: 'true',
}

const run = (cwd, command, ...args) => runWith({}, cwd, command, ...args)

function runWith(variables, cwd, command, ...args) {
  try {
    return execFileSync(command, args, {cwd, env: {...env, ...variables}, encoding: 'utf8', stdio: 'pipe', ...SLOW})
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout}`, {cause: error})
  }
}

let packed
function tarball() {
  packed ??= run(checkout, 'npm', 'pack', '--silent', '--pack-destination', root).trim()
  return join(root, packed)
}

function makeProject() {
  const project = mkdtempSync(join(root, 'project-'))
  writeFileSync(join(project, 'package.json'), '{"private": true}')
  mkdirSync(join(project, 'sample'))
  writeFileSync(join(project, 'sample/notes.txt'), 'hello\n')
  writeFileSync(join(project, 'sample/large.hex'), randomBytes(LARGE_BYTES / 2).toString('hex'))
  return project
}

function useCommand(project, bin) {
  const sfa = (...args) => run(project, join(project, bin), ...args, '--threads', '2', '--store', 'store')
  const id = sfa('push', 'sample').trim()
  assert.match(id, /^[0-9a-f]{64}$/)
  sfa('pull', id, 'from-command')
  requireIdentical(join(project, 'sample'), join(project, 'from-command'))
  assert.match(run(project, join(project, bin), 'retention', 'set', '--help'), '--keep-last')
}

/** The pull has a store of its own, so what it restores has come from the remote. */
function useRemote(project, bin, label, variables) {
  const sfa = (...args) => runWith({...variables, no_proxy: '127.0.0.1'}, project, join(project, bin), ...args)
  const id = sfa('push', 'sample', '--store', `${label}-sender`).trim()
  sfa('pull', id, `from-${label}`, '--store', `${label}-receiver`)
  requireIdentical(join(project, 'sample'), join(project, `from-${label}`))
}

async function useRemotes(project, bin) {
  useRemote(project, bin, 'directory', {SFA_REMOTE: './remote'})

  const sfa = join(project, bin)
  const token = run(project, sfa, 'token', 'create', '--root', 'served', '--read', '**', '--write', 'sample').trim()
  const options = {cwd: project, env, stdio: ['ignore', 'pipe', openSync(join(project, 'requests.log'), 'w')]}
  const server = spawn(sfa, ['serve', '--root', 'served', '--listen', '127.0.0.1:0'], options)
  const exited = once(server, 'exit')
  try {
    const [line] = await Promise.race([once(createInterface(server.stdout), 'line'), exited])
    assert.match(String(line), 'Listening on ')
    useRemote(project, bin, 'server', {SFA_REMOTE: line.split(' ').at(-1), SFA_TOKEN: token})
  } finally {
    server.kill()
  }
  assert.equal(await exited, [0, null])
}

/** Without skipLibCheck, every declaration file that the library reaches is checked too. */
function useLibrary(project) {
  copyFileSync(join(import.meta.dirname, 'consumer.mts'), join(project, 'consumer.mts'))
  const options = ['--strict', '--module', 'nodenext', '--target', 'es2022', '--lib', 'es2022', '--types', 'node']
  const typeRoots = ['--typeRoots', join(checkout, 'node_modules/@types')]
  run(project, join(checkout, 'node_modules/.bin/tsc'), ...options, ...typeRoots, 'consumer.mts')
  const result = JSON.parse(run(project, process.execPath, 'consumer.mjs'))
  assert.equal(result, {files: 2, progressed: true, text: 'hello\n', code: 'usage', task: 'site'})
  requireIdentical(join(project, 'sample'), join(project, 'from-library'))
}

/** The Git hand-off loads its code only when it is used, so nothing else shows that the package has it. */
function useCheckpoints(project, bin) {
  const work = join(project, 'work')
  const variables = {SFA_STORE: join(project, 'task-store'), SFA_CONFIG_DIR: join(project, 'config')}
  const sfa = (...args) => runWith(variables, work, join(project, bin), ...args)
  run(project, 'git', 'init', '--bare', 'origin.git')
  run(project, 'git', 'init', work)
  run(
    work,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    'commit',
    '--allow-empty',
    '-m',
    'Start',
  )

  const phase = ['run', '--task', 'site', '--phase', 'build', '--output', 'out']
  const build = () => sfa(...phase, '--', 'sh', '-c', 'echo built | tee out; echo once >> ../starts')
  assert.is(build(), 'built\n')
  rmSync(join(work, 'out'))
  assert.is(build(), 'built\n')
  assert.is(readFileSync(join(project, 'starts'), 'utf8'), 'once\n')
  assert.is(readFileSync(join(work, 'out'), 'utf8'), 'built\n')

  sfa('checkpoint', 'push', 'site', '--git', join(project, 'origin.git'))
  assert.is(run(join(project, 'origin.git'), 'git', 'for-each-ref', '--format=%(refname)'), 'refs/sfa/tasks/site\n')
  sfa('checkpoint', 'export', 'site', '--output', join(project, 'checkpoint.json'))
  writeFileSync(join(project, 'signer.pub'), JSON.parse(sfa('key', 'show', '--json')).publicKey)
}

/** The MCP server is a bundle of its own, which only this command loads. */
async function useMcp(project, bin) {
  const client = new Client({name: 'test', version: '1'})
  const server = {command: join(project, bin), args: ['mcp', '--store', 'store'], cwd: project, env}
  await client.connect(new StdioClientTransport(server))
  try {
    assert.ok((await client.listTools()).tools.length > 0)
  } finally {
    await client.close()
  }
}

async function useAllOfCommand(project, bin) {
  useCommand(project, bin)
  await useRemotes(project, bin)
  useCheckpoints(project, bin)
  await useMcp(project, bin)
}

async function installInProject(...args) {
  const project = makeProject()
  await promisify(execFile)('npm', ['install', ...args], {cwd: project, env, ...SLOW})
  return project
}

const installGlobally = (...args) => installInProject('--global', '--prefix', 'prefix', ...args)

function assertWithinLimits(project) {
  const {packages, withScripts, megabytes} = footprint(project)
  assert.ok(packages.length <= LIMITS.packages, `${packages.length} packages: ${packages.join(' ')}`)
  assert.ok(megabytes <= LIMITS.megabytes, `${megabytes} MB`)
  assert.equal(withScripts, [])
}

const filesOfSfa = (project) => readdirSync(join(project, 'node_modules/sfa'), {recursive: true})
const declarationsOf = (project) => filesOfSfa(project).filter((path) => path.endsWith('.d.ts'))

/** The packages that the library's modules import, at once or when they need them. */
function importsOf(project) {
  const specifier =
    /(?:^(?:import\b.*|export\b.*|\}) from |\bimport\(|import\.meta\.url\)\()"(?![.#]|node:)((@[^/]+\/)?[^/"]+)/gm
  const modules = filesOfSfa(project).filter((path) => path.endsWith('.js'))
  const texts = modules.map((path) => readFileSync(join(project, 'node_modules/sfa', path), 'utf8'))
  return [...new Set(texts.flatMap((text) => Array.from(text.matchAll(specifier), ([, name]) => name)))].sort()
}

// An install from Git builds sfa twice, which takes longest, so these run beside the other tests.
const fromGit = {inProject: installInProject(gitUrl), globally: installGlobally('--install-links', gitUrl)}
void Promise.allSettled(Object.values(fromGit))

const test = suite('package')
const slowTest = (name, body) => test(name, body, SLOW)

test('the lock file names no registry, so it installs from any', () => {
  const {packages} = JSON.parse(readFileSync(join(checkout, 'package-lock.json'), 'utf8'))
  assert.equal(
    Object.values(packages).flatMap(({resolved}) => resolved ?? []),
    [],
  )
})

let fromTarball
const projectWithTarball = () => (fromTarball ??= installInProject('--ignore-scripts', tarball()))

slowTest('the tarball works in a project, within the limits and without install scripts', async () => {
  const project = await projectWithTarball()
  assertWithinLimits(project)
  await useAllOfCommand(project, 'node_modules/.bin/sfa')
  useLibrary(project)
})

slowTest('the tarball holds only the product, and depends on just what the library imports', async () => {
  const project = await projectWithTarball()
  const installed = join(project, 'node_modules/sfa')
  assert.equal(readdirSync(installed).sort(), ['CHANGELOG.md', 'README.md', 'dist', 'docs', 'package.json'])
  for (const path of declarationsOf(project)) {
    assert.not.match(readFileSync(join(installed, path), 'utf8'), '@internal', path)
  }
  assert.equal(importsOf(project), Object.keys(dependencies).sort())
  const notices = readFileSync(join(installed, 'dist/BUNDLED-LICENSES.txt'), 'utf8')
  for (const notice of ['@oclif/core', '@aws-sdk/client-s3', 'OpenLDAP Public License']) assert.match(notices, notice)
})

slowTest('the archive works with only Node', async () => {
  const project = makeProject()
  // Packing builds the checkout.
  tarball()
  run(project, 'tar', '-xzf', buildArchive(project))
  await useAllOfCommand(project, 'sfa/bin/sfa')
})

// The installs below hold the same code, so each shows only that it is built and linked.
slowTest('the tarball works as a global command', async () => {
  useCommand(await installGlobally(tarball()), 'prefix/bin/sfa')
})

slowTest('the Git URL works in a project', async () => {
  const project = await fromGit.inProject
  assertWithinLimits(project)
  useCommand(project, 'node_modules/.bin/sfa')
  assert.ok(declarationsOf(project).includes('dist/src/index.d.ts'))
  assert.is(
    run(project, process.execPath, '--eval', "import('sfa').then(({push}) => console.log(typeof push))"),
    'function\n',
  )
})

slowTest('the Git URL works as a global command', async () => {
  useCommand(await fromGit.globally, 'prefix/bin/sfa')
})

test.run()

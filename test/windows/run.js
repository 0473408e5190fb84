// Runs job.js in Node for Windows under Wine, on the archive for Windows, and passes artifacts to and from Linux.
//
//   node test/windows/run.js [PART OF A CASE'S NAME]...
//
// It builds first, and needs `wine`, `minio`, and in WINDOWS_NODE the directory that holds node.exe and npm.cmd.
import assert from 'node:assert/strict'
import {execFileSync, spawn, spawnSync} from 'node:child_process'
import {once} from 'node:events'
import fs from 'node:fs'
import {tmpdir} from 'node:os'
import {join} from 'node:path'
import {setTimeout} from 'node:timers/promises'
import {open} from 'lmdb'
import {startMinio} from '../support/s3-servers.js'
import {contentOf, SAMPLE, writeFiles} from './files.js'

const {WINDOWS_NODE = '', PATH} = process.env
if (!fs.existsSync(join(WINDOWS_NODE, 'node.exe'))) {
  console.error('Set WINDOWS_NODE to a directory that holds node.exe. CONTRIBUTING.md says where to get one.')
  process.exit(2)
}
const checkout = join(import.meta.dirname, '../..')
const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'sfa-windows-')))
const at = (...parts) => join(scratch, ...parts)
const onWindows = (path) => `Z:${path.replaceAll('/', '\\')}`
const wineEnv = {
  ...{PATH, HOME: scratch, LANG: 'C.UTF-8', WINEPREFIX: at('prefix'), WINEPATH: onWindows(WINDOWS_NODE)},
  ...{WINEDEBUG: '-all', WINEDLLOVERRIDES: 'mscoree,mshtml=;winemenubuilder.exe='},
  EMPTY_LMDB: onWindows(at('empty/data.mdb')),
}

const sfaOnLinux = (...args) =>
  execFileSync(process.execPath, [join(checkout, 'dist/sfa.cjs'), ...args, '--remote', at('shared')], {
    cwd: scratch,
    env: {PATH, SFA_STORE: at('linux-store'), SFA_CONFIG_DIR: at('linux-config')},
    stdio: 'pipe',
  })

function unpackArchive() {
  execFileSync('npm', ['run', '--silent', 'archive', '--', '--out', scratch, 'win32-x64'], {cwd: checkout})
  execFileSync('tar', ['xzf', fs.readdirSync(scratch).find((name) => name.endsWith('.tar.gz'))], {cwd: scratch})
}

function pushFromLinux() {
  const artifacts = {
    sample: SAMPLE,
    device: {'ok.txt': '', 'sub/NUL.txt': ''},
    backslash: {'..\\outside.txt': ''},
    stream: {'a.txt:hidden': ''},
    cases: {Makefile: 'one', makefile: 'other'},
  }
  for (const [name, files] of Object.entries(artifacts)) {
    writeFiles(at('linux', name), files)
    if (name === 'sample') fs.chmodSync(at('linux/sample/bin/tool'), 0o755)
    sfaOnLinux('push', at('linux', name), '--name', `linux/${name}`)
  }
}

function pullOnLinux() {
  sfaOnLinux('pull', 'windows/sample', 'from-windows')
  assert.deepEqual(contentOf(at('from-windows')), contentOf(at('linux/sample')))
  assert.equal(fs.statSync(at('from-windows/bin')).mode & 0o777, 0o755)
  assert.equal(fs.statSync(at('from-windows/readme.txt')).mode & 0o777, 0o644)
  console.log('ok   an artifact from Windows is usable on Linux')
}

/** Wine gives a Windows program no Unix pipe to write to, so the job's output goes through a file. */
async function runJob(parts, variables) {
  const log = fs.openSync(at('log'), 'a')
  const args = [join(WINDOWS_NODE, 'node.exe'), onWindows(join(import.meta.dirname, 'job.js')), ...parts]
  const NODE_OPTIONS = `--require ${JSON.stringify(onWindows(join(import.meta.dirname, 'wine-gaps.cjs')))}`
  const env = {...wineEnv, ...variables, NODE_OPTIONS}
  const start = fs.fstatSync(log).size
  const job = spawn('wine', args, {cwd: scratch, env, stdio: ['ignore', log, log], timeout: 600_000})
  const exited = once(job, 'exit')
  for (let shown = 0, status; ; [status] = await Promise.race([exited, setTimeout(500, [])])) {
    const output = fs.readFileSync(at('log')).subarray(start)
    process.stdout.write(output.subarray(shown))
    shown = output.length
    if (output.includes('wineserver crashed') && !output.includes('FAIL')) {
      job.kill('SIGKILL')
      return 'Wine crashed'
    }
    if (status !== undefined) return status === 0 ? 'passed' : 'failed'
  }
}

const parts = process.argv.slice(2)
const s3 = await startMinio()
try {
  const booted = once(spawn('wine', ['winecfg', '-v', 'win10'], {env: wineEnv, stdio: 'ignore'}), 'exit')
  await open({path: at('empty'), overlappingSync: false}).close()
  unpackArchive()
  pushFromLinux()
  await booted
  const attempt = () => runJob(parts, {...s3.env, S3_REMOTE: s3.freshUrl()})
  // Wine 8's server sometimes crashes. The job then goes on, once, with the cases that are left.
  const outcome = await attempt().then((first) => (first === 'Wine crashed' ? attempt() : first))
  if (outcome !== 'passed') process.exitCode = 1
  else if (parts.length === 0) pullOnLinux()
} finally {
  s3.stop()
  // This ends the processes of this prefix alone.
  spawnSync('wineserver', ['--kill'], {env: wineEnv})
  spawnSync('wineserver', ['--wait'], {env: wineEnv})
  fs.rmSync(scratch, {recursive: true})
}

// Checks the actions with actionlint, and runs workflows with them under act, on this machine and without Docker. Both
// programs must be on PATH. It takes the actions from the working tree, and installs packages for one job's own build.
import {execFile, execFileSync} from 'node:child_process'
import {cpSync, existsSync, mkdirSync, readFileSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'
import {generateKey, list, listPins, openRemote, pull} from 'sfa'
import * as assert from 'uvu/assert'
import {project} from '../docs/pipeline.js'
import {commit, git} from '../support/checkouts.js'
import {suite} from '../support/suite.js'
import {workspace} from '../support/workspace.js'
import {EXAMPLE_PROJECT} from './example-project.js'
import {filesIn} from './runner.js'

const test = suite('workflows under act')

/** act gives a job no orchestration id, so a step that is rerun needs the input `caller`. */
const withCaller = (workflow) => workflow.replace(/(upload|merge)@v1\n +with:\n( +)/g, '$&caller: top\n$2')

const WORKFLOWS = {
  '.github/workflows/build.yml': withCaller(readFileSync(join(project, 'docs/examples/github.yml'), 'utf8')),
  '.github/workflows/failing.yml': readFileSync(join(import.meta.dirname, 'failing.yml'), 'utf8'),
}

/** Copies the files of this checkout that Git does not ignore, as a runner would get them. */
function copyCheckout(destination) {
  const listed = git(
    project,
    'ls-files',
    '--cached',
    '--others',
    '--exclude-standard',
    ':!fixtures',
    ':!test',
    ':!docs',
  )
  for (const path of listed.split('\n').filter((each) => each && existsSync(join(project, each))))
    cpSync(join(project, path), join(destination, path))
}

/** A repository with the workflows, and `act`, which resolves to whether one passed, its log and what it noted in `LOG`. */
async function repository(t) {
  const w = workspace(t)
  copyCheckout(w.path('sfa'))
  const cwd = w.tree('app', {...EXAMPLE_PROJECT, ...WORKFLOWS})
  git(cwd, 'init', '-b', 'main')
  commit(cwd)
  const remote = await openRemote(w.path('remote'))
  t.after(() => remote.close())

  async function act(workflow, {run, attempt = 1, ref = 'refs/heads/main'}, ...more) {
    writeFileSync(w.path('log'), '')
    writeFileSync(w.path('event.json'), JSON.stringify({ref, repository: {default_branch: 'main'}}))
    const variables = {LOG: w.path('log'), STAMP: `${run}.${attempt}`, GITHUB_REPOSITORY: 'acme/app', GITHUB_REF: ref}
    const args = [
      ...['push', '--workflows', `.github/workflows/${workflow}.yml`, '--eventpath', w.path('event.json')],
      ...['--platform', 'ubuntu-latest=-self-hosted', '--container-daemon-socket', '-', '--action-offline-mode'],
      ...['--no-cache-server', '--cache-server-addr', '127.0.0.1', '--artifact-server-addr', '127.0.0.1'],
      ...['--local-repository', `your-org/sfa@v1=${w.path('sfa')}`, '--var', `SFA_REMOTE=${w.path('remote')}`],
      // With a token of its own, act does not ask `gh` for the user's.
      ...['--secret', 'GITHUB_TOKEN=unused'],
      ...Object.entries({...variables, GITHUB_RUN_ID: run, GITHUB_RUN_ATTEMPT: attempt}).flatMap((pair) => [
        '--env',
        pair.join('='),
      ]),
      ...more,
    ]
    // The home directory stays, since a job's npm needs its settings.
    const own = {XDG_CACHE_HOME: w.path('cache'), XDG_CONFIG_HOME: w.path('config'), ACT_DISABLE_VERSION_CHECK: '1'}
    const options = {cwd, env: {...w.env, HOME: process.env.HOME, ...own}}
    const [error, log] = await new Promise((resolve) => {
      const child = execFile('act', args, options, (failure, stdout, stderr) => resolve([failure, stdout + stderr]))
      t.after(() => child.kill())
    })
    if (error?.code === 'ENOENT') throw new Error('act is not on PATH. conda-forge has it.')
    return {passed: !error, log, noted: readFileSync(w.path('log'), 'utf8').split('\n').filter(Boolean).sort()}
  }
  return {...w, remote, act}
}

test('actionlint accepts the actions, and the inputs and outputs that the workflows use', (t) => {
  const w = workspace(t)
  cpSync(join(project, 'actions'), w.path('actions'), {recursive: true})
  mkdirSync(w.path('.github/workflows'), {recursive: true})
  git(w.path(), 'init')
  // It reads only an action that lies in the workflow's own repository.
  for (const [path, text] of Object.entries(WORKFLOWS))
    writeFileSync(w.path(path), text.replace(/your-org\/sfa(\/actions\/[\w/]+)@v1/g, '.$1'))
  execFileSync('actionlint', {cwd: w.path(), stdio: 'inherit'})
})

test("the manual's workflow builds a matrix, merges it, reruns a leg, and releases from the cache", async (t) => {
  const w = await repository(t)
  const target = `${process.platform}-${process.arch}`
  execFileSync(process.execPath, [join(project, 'scripts/archive.js'), '--out', w.path('archives'), target])
  const [sha256, archive] = readFileSync(w.path('archives/SHA256SUMS'), 'utf8').split(/\s+/)
  const {publicKey} = await generateKey({output: w.path('key')})
  const settings = [
    ...['--var', `SFA_ARCHIVE=${w.path('archives', archive)}`, '--var', `SFA_SHA256=${sha256}`],
    ...['--var', `SFA_PUBLIC_KEY=${publicKey}`, '--secret', `SFA_SIGNING_KEY=${readFileSync(w.path('key'), 'utf8')}`],
  ]
  async function build(context, ...more) {
    const {passed, log, noted} = await w.act('build', context, ...settings, ...more)
    assert.ok(passed, log)
    return noted
  }

  assert.equal(await build({run: 100}), ['fetched arm64', 'fetched x64'])
  assert.equal(await build({run: 100, attempt: 2}, '--matrix', 'target:x64'), [])
  await pull(w.remote, 'github.com/acme/app/100/app', w.path('merged'))
  assert.equal(filesIn(w.path('merged')), {'app-arm64/app': 'arm64 100.1 one\n', 'app-x64/app': 'x64 100.2 one\n'})
  assert.equal((await listPins(w.remote)).pins, [])

  assert.equal(await build({run: 101, ref: 'refs/tags/v1'}), ['arm64 101.1 one', 'x64 101.1 one'])
  assert.equal(
    (await listPins(w.remote)).pins.map(({label, name}) => [label, name]),
    [['github.com/acme/app/release/v1', 'github.com/acme/app/101/app']],
  )
})

test('a job without an archive builds sfa once, and when it fails keeps its logs and saves no cache', async (t) => {
  const w = await repository(t)
  const {passed, log, noted} = await w.act('failing', {run: 200}, '--env', 'npm_config_prefer_offline=true')
  assert.equal([passed, noted], [false, ['cache-hit=', 'explicit=true', 'report']], log)
  assert.is(log.match(/Building sfa/g).length, 1)
  const names = (await list(w.remote)).artifacts.map(({name}) => name.replace(/\/[0-9a-f]{12}\//, '/'))
  assert.equal(names, ['github.com/acme/app/200/report', 'cache/explicit'])
})

test.run()

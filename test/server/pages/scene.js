// A team's store, with something for every page.
import {Writable} from 'node:stream'
import {generateKey, label, pin, push, run, saveCheckpoint} from 'sfa'
import {HOUR} from '../../support/artifacts.js'
import {commit, git} from '../../support/checkouts.js'
import {noise} from '../../support/disk.js'
import {setEnv} from '../../support/workspace.js'
import {put, servedWorkspace} from '../site.js'

const REPORT = {
  'index.html': `<!doctype html><title>Coverage</title><link rel="stylesheet" href="assets/style.css"><h1>Coverage</h1>
    <p id="total">Loading</p><a href="src/app.html">app.js</a><script type="module" src="assets/main.js"></script>`,
  'src/app.html': '<!doctype html><link rel="stylesheet" href="../assets/style.css"><h1>app.js</h1>',
  'assets/style.css': 'body {font-family: sans-serif; margin: 2em} h1 {color: rgb(0, 110, 60)}',
  'assets/main.js': `total.textContent = (await (await fetch('assets/total.json')).json()).lines + '% of lines'`,
  'assets/total.json': '{"lines": 94}',
}
const LOGO =
  '<svg xmlns="http://www.w3.org/2000/svg" width="120" height="120"><circle cx="60" cy="60" r="50" fill="teal"/></svg>'

const source = (retries) =>
  `import {render} from './render.js'\n\nconst RETRIES = ${retries}\n\nexport async function start(root) {\n  const page = await render(root, RETRIES)\n  return page.mount()\n}\n`

export async function teamServer(t) {
  const w = await servedWorkspace(t)
  const {served} = w
  setEnv(t, {SFA_CONFIG_DIR: w.path('config')})
  await generateKey()
  const cwd = w.path('checkout')
  git(w.path(), 'init', '-q', '--template=', cwd)
  commit(cwd, {'.gitignore': 'out\n'})

  await put(served, 'cache/npm', noise(5_000_000, 'cache'), {ttl: 0})
  for (const build of [1, 2, 3]) {
    const files = {
      ...{'index.html': '<h1>Shop</h1>', 'app.js': source(build), 'logo.svg': LOGO, 'docs/guide.md': '# Guide\n'},
      ...{'assets/vendor.js': noise(2_000_000, 'vendor'), [`assets/main-${build}.js`]: noise(build * 300_000, build)},
    }
    const labels = {'ci.branch': 'main', 'ci.run': String(4100 + build), os: 'linux'}
    await push(served, w.tree(`build-${build}`, files), {
      name: 'web/build',
      labels,
      ttl: 30 * 24 * HOUR,
      sign: true,
      cwd,
    })
    if (build > 1) await pin(served, 'web/build', {as: 'prod', force: true})
  }
  await label(served, 'web/build', {labels: {approved: 'yes'}})
  const ofRequest = {labels: {'ci.pull-request': '812', os: 'linux'}, ttl: 7 * 24 * HOUR}
  await push(served, w.path('build-3'), {name: 'pr/812/build', ...ofRequest})
  await push(served, w.tree('coverage', REPORT), {
    name: 'web/coverage',
    labels: {'ci.branch': 'main'},
    ttl: 14 * 24 * HOUR,
  })
  const lines = Array.from({length: 200_000}, (_, i) => `[test] case ${i + 1} passed in ${(i * 37) % 90} ms\n`)
  await push(served, w.tree('logs', {'test.log': `${lines.join('')}Error: expected 200, got 502\n`}), {
    name: 'pr/812/logs',
    ...ofRequest,
  })

  const quiet = () => new Writable({write: (_, __, done) => done()})
  const phase = (name, script, output) =>
    run(served, ['sh', '-c', script], {task: 'fix-login', phase: name, cwd, output, stdout: quiet(), stderr: quiet()})
  await phase('build', 'mkdir out && echo built | tee out/app.js', ['out'])
  await phase('lint', 'echo "No problems"')
  await phase('test', 'echo "login: expected 200, got 502" >&2; exit 3')
  await saveCheckpoint(served, 'fix-login', {cwd, blocker: 'The staging database is down', next: 'Run the tests again'})
  return {...w, cwd}
}

/** The address of each kind of page in that store. */
export const PAGES = {
  versions: '',
  'no-match': '?name=absent',
  artifact: 'artifact?ref=web/build@3',
  text: 'artifact?ref=web/build@3&path=app.js',
  image: 'artifact?ref=web/build@3&path=logo.svg',
  report: 'artifact?ref=web/coverage@1&path=index.html',
  log: 'artifact?ref=pr/812/logs@1&path=test.log',
  compare: 'compare?from=web/build@2&to=web/build@3',
  lines: 'compare?from=web/build@2&to=web/build@3&path=app.js',
  pins: 'pins',
  pin: 'pins?label=prod',
  tasks: 'tasks',
  task: 'task?name=fix-login',
  storage: 'storage',
  links: 'links',
  error: 'artifact?ref=web/build@9',
}

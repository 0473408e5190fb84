// Prints a Markdown report on stdout, and its progress on stderr. docs/benchmarks.md has the method.
import {mkdirSync, rmSync} from 'node:fs'
import {availableParallelism, cpus} from 'node:os'
import {join, resolve} from 'node:path'
import {parseArgs} from 'node:util'
import envPaths from 'env-paths'
import {prepareWorkload, WORKLOADS} from './corpus.js'
import {canMeasure} from './measure.js'
import {megabytes, section, table, targetTable} from './report.js'
import {agents} from './suites/agents.js'
import {handOff} from './suites/hand-off.js'
import {history} from './suites/history.js'
import {install} from './suites/install.js'
import {largeFile, manyFiles} from './suites/large-artifacts.js'
import {largeStore} from './suites/large-store.js'
import {local} from './suites/local.js'
import {network} from './suites/network.js'
import {pages} from './suites/pages.js'
import {phases} from './suites/phases.js'
import {releases} from './suites/releases.js'
import {remoteAge} from './suites/remote-age.js'
import {run} from './suites/run.js'
import {s3} from './suites/s3.js'
import {s3Counts} from './suites/s3-counts.js'
import {serverLoad} from './suites/server-load.js'
import {state} from './suites/state.js'
import {findTools, TOOLS} from './tools.js'
import {totalsOf} from './trees.js'

/** A suite takes `{workloads, tools, runs, scratch, dir}`, and returns Markdown `sections` and its `targets`. */
const USUAL = {local, s3, 's3-counts': s3Counts, network, releases, run, 'hand-off': handOff, agents, install}
/** These take minutes, and most take tens of gigabytes, so they run only when named. They use none of the workloads. */
const SCALE = {
  history,
  phases,
  state,
  'remote-age': remoteAge,
  'many-files': manyFiles,
  'large-file': largeFile,
  'large-store': largeStore,
  pages,
  'server-load': serverLoad,
}
const SUITES = {...USUAL, ...SCALE}

const CHOICES = {suites: Object.keys(SUITES), workloads: WORKLOADS, tools: Object.keys(TOOLS)}
const DEFAULTS = {dir: envPaths('sfa-bench', {suffix: ''}).cache, runs: '5', ...CHOICES, suites: Object.keys(USUAL)}
const USAGE = `Usage: npm run bench -- [OPTION]...
  --dir DIR         where the workloads are kept and the stores are made (${DEFAULTS.dir})
  --suites LIST     ${DEFAULTS.suites}; and only when named, ${Object.keys(SCALE)}
  --workloads LIST  ${DEFAULTS.workloads}
  --tools LIST      ${DEFAULTS.tools}
  --runs N          how often each tool runs (${DEFAULTS.runs})`

function stop(message) {
  console.error(message)
  process.exit(2)
}

function parseOptions() {
  const strings = Object.entries(DEFAULTS).map(([name, value]) => [name, {type: 'string', default: String(value)}])
  const {values} = parseArgs({options: {...Object.fromEntries(strings), help: {type: 'boolean'}}})
  if (!/^[1-9]\d*$/.test(values.runs)) throw new Error('--runs needs a whole number of at least 1')
  for (const [option, choices] of Object.entries(CHOICES)) {
    values[option] = [...new Set(values[option].split(','))]
    const unknown = values[option].find((name) => !choices.includes(name))
    if (unknown !== undefined) throw new Error(`--${option} has no "${unknown}"`)
  }
  // npm runs a script in the project, and says in INIT_CWD where it was called.
  return {...values, dir: resolve(process.env.INIT_CWD ?? '', values.dir), runs: Number(values.runs)}
}

function setting(tools, workloads, runs) {
  const rows = workloads.map(({name, root}) => {
    const {files, bytes} = totalsOf(root)
    return [name, String(files), megabytes(bytes)]
  })
  const facts = [
    `${availableParallelism()} cores of ${cpus()[0].model}`,
    `Runs of each tool: ${runs}`,
    ...tools.map(({name, version}) => `${name}: ${version}`),
  ]
  const list = facts.map((fact) => `- ${fact}`).join('\n')
  return section('Setting', rows.length > 0 ? `${list}\n\n${table(['Workload', 'Files', 'MB'], rows)}` : list)
}

async function bench({dir, runs, ...chosen}) {
  if (!canMeasure()) stop('Peak memory is read with GNU time. Install it, for example with `apt-get install time`.')
  const tools = findTools(chosen.tools)
  if (tools.length === 0) stop('There is no tool to measure.')
  const needed = chosen.suites.every((name) => name in SCALE || name === 'install') ? [] : chosen.workloads
  const workloads = needed.map((name) => prepareWorkload(dir, name))
  const report = [setting(tools, workloads, runs)]
  const targets = []
  // Beside the workloads, because the temporary directory may be in memory, where a sync costs nothing.
  const scratch = join(dir, 'sfa-bench-scratch')
  for (const name of chosen.suites) {
    rmSync(scratch, {recursive: true, force: true})
    mkdirSync(scratch, {recursive: true})
    const result = await SUITES[name]({workloads, tools, runs, scratch, dir})
    rmSync(scratch, {recursive: true})
    report.push(...result.sections)
    targets.push(...result.targets)
  }
  console.log([...report, section('Targets', targetTable(targets))].join('\n'))
}

let options
try {
  options = parseOptions()
} catch (error) {
  stop(`${error.message}\n${USAGE}`)
}
if (options.help) console.log(USAGE)
else await bench(options)

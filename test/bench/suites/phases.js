import {execFileSync} from 'node:child_process'
import {existsSync} from 'node:fs'
import {join} from 'node:path'
import {generateKey, openStore, saveCheckpoint} from 'sfa'
import {withEnv} from '../../support/workspace.js'
import {NPM_ENVIRONMENT} from '../corpus.js'
import {alternate, measure, median} from '../measure.js'
import {makeMonorepo} from '../monorepo.js'
import {comparison, section, table} from '../report.js'
import {SFA} from '../tools.js'

const TURBO_VERSION = '2.11.14'
/** This version starts no daemon for `turbo run`. */
const TURBO_ENV = {TURBO_TELEMETRY_DISABLED: '1', TURBO_NO_UPDATE_NOTIFIER: '1'}
/** `files` is the number in each package. */
const SIZE = {packages: 20, files: 1000, revisions: 1000}
/** A single phase is short, so its median needs more runs than a whole build's does. */
const RUNS_FACTOR = 3
const [ONE_CHANGED, UNCHANGED] = ['One package changed', 'Nothing changed']
const STEPS = {
  bare: 'Bare Node start',
  full: 'In the whole repository',
  newTask: 'There, by a new task',
  tenth: 'In a tenth of the repository',
  early: 'At revision 10',
  late: 'At revision 1,000',
}

/** Times builds of a monorepo beside Turborepo, and one reused scoped phase as the repository and the task grow. */
export async function phases({tools, runs, scratch, dir, size = SIZE}) {
  if (!tools.some(({name}) => name === 'sfa')) return {sections: [], targets: targetsOf()}
  console.error('Timing builds of a monorepo')
  const full = makeMonorepo(join(scratch, 'full'), size.packages, size.files)
  const builds = timeBuilds(full, installTurbo(dir), runs)
  console.error('Timing a reused phase')
  const tenth = makeMonorepo(join(scratch, 'tenth'), Math.ceil(size.packages / 10), size.files)
  const medians = await timeReuse(full, tenth, size.revisions, runs)
  const rows = Object.entries(STEPS).map(([step, title]) => [
    title,
    medians[step].toFixed(0),
    step === 'bare' ? '' : (medians[step] - medians.bare).toFixed(0),
  ])
  const sections = [
    section(`A monorepo, beside Turborepo ${TURBO_VERSION}: milliseconds`, builds),
    section('A reused scoped phase: milliseconds', table(['Where', 'Median', 'Above a bare Node start'], rows)),
  ]
  return {sections, targets: targetsOf(medians)}
}

function installTurbo(dir) {
  const prefix = join(dir, `turbo-${TURBO_VERSION}`)
  const bin = join(prefix, 'node_modules/.bin/turbo')
  const install = ['install', '--prefix', prefix, '--ignore-scripts', '--no-audit', `turbo@${TURBO_VERSION}`]
  if (!existsSync(bin)) execFileSync('npm', install, {env: NPM_ENVIRONMENT, stdio: ['ignore', 'ignore', 'inherit']})
  return bin
}

/** The command that builds one package, with the script that Turborepo runs. */
function phase(task, name, first) {
  const directory = `packages/${name}`
  const scope = [directory, 'package.json', 'package-lock.json'].flatMap((path) => ['--scope', path])
  const needs = name === first ? [] : ['--needs', first]
  const flags = ['--task', task, '--phase', name, ...scope, ...needs, '--output', `${directory}/dist`]
  return [...SFA, 'run', ...flags, '--', 'npm', 'run', 'build', '--prefix', directory]
}

function timeBuilds({names, place, commitChange, timeBuild}, turbo, runs) {
  const quoted = (words) => words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ')
  const script = names.map((name) => quoted(phase('build', name, names[0]))).join('\n')
  const builders = {
    sfa: () => measure(['sh', '-ec', script], place),
    turbo: () =>
      measure([process.execPath, turbo, 'run', 'build', '--cache=local:rw'], {
        ...place,
        env: {...place.env, ...TURBO_ENV},
      }),
  }
  const contenders = Object.keys(builders)
  for (const tool of contenders) timeBuild(builders[tool], names, names)
  const samples = []
  let changedIn
  for (const [tool, round] of alternate(contenders, runs)) {
    if (changedIn !== round) commitChange(names.at(-1), `Change ${(changedIn = round)}`)
    const changed = timeBuild(builders[tool], names, names.slice(-1))
    samples.push({tool, [ONE_CHANGED]: changed, [UNCHANGED]: timeBuild(builders[tool], names, [])})
  }
  const {columns, cells} = comparison(contenders)
  const medianOf = (step) => (tool) => median(samples.filter((each) => each.tool === tool).map((each) => each[step]))
  const rows = [UNCHANGED, ONE_CHANGED].map((step) => [step, ...cells(medianOf(step), (ms) => ms.toFixed(0))])
  return table(['Build', ...columns], rows)
}

async function timeReuse(full, tenth, revisions, runs) {
  const [first] = full.names
  const build = ({place, timeBuild}, task, env, built = []) =>
    timeBuild(() => measure(phase(task, first, first), {...place, env: {...place.env, ...env}}), [first], built)
  build(tenth, 'build', {}, [first])
  const [early, late] = [await storeAtRevision(tenth, 10), await storeAtRevision(tenth, revisions)]
  for (const env of [early, late]) build(tenth, 'build', env, [first])
  const steps = {
    bare: () => 1000 * measure([process.execPath, '-e', '0'], full.place).seconds,
    full: () => build(full, 'build'),
    newTask: (round) => build(full, `pipeline/${round}`),
    tenth: () => build(tenth, 'build'),
    early: () => build(tenth, 'build', early),
    late: () => build(tenth, 'build', late),
  }
  const samples = Object.fromEntries(Object.keys(steps).map((step) => [step, []]))
  for (const [step, round] of alternate(Object.keys(steps), RUNS_FACTOR * runs + 1)) {
    const ms = steps[step](round)
    if (round > 0) samples[step].push(ms)
  }
  return Object.fromEntries(Object.entries(samples).map(([step, times]) => [step, median(times)]))
}

/** The settings of a new store, in which the next checkpoint of the task `build` has this revision. */
async function storeAtRevision({place: {cwd}}, revision) {
  const path = `${cwd}-${revision}`
  const {path: signingKey} = await generateKey({output: `${path}.key`})
  const env = {SFA_STORE: `${path}.store`, SFA_CONFIG_DIR: `${path}.config`, SFA_SIGNING_KEY: signingKey}
  process.env.SFA_CONFIG_DIR = env.SFA_CONFIG_DIR
  const store = await openStore({path: env.SFA_STORE})
  for (let n = 1; n < revision; n++) await withEnv(env, () => saveCheckpoint(store, 'build', {cwd, next: `Step ${n}`}))
  await store.close()
  return env
}

export function targetsOf(medians) {
  const target = (goal, figure, isMet, format) => ({
    goal,
    ...(medians && {measured: format(figure), met: isMet(figure)}),
  })
  const {bare, full, tenth, early, late} = medians ?? {}
  const within = [(ratio) => ratio <= 1.2, (ratio) => ratio.toFixed(2)]
  return [
    target(
      'A reused scoped phase: under 200 ms above a bare Node start',
      full - bare,
      (ms) => ms < 200,
      (ms) => `${ms.toFixed(0)} ms`,
    ),
    target('That cost: at most 1.2 times that in a tenth of the repository', (full - bare) / (tenth - bare), ...within),
    target(
      'That cost at revision 1,000: at most 1.2 times that at revision 10',
      (late - bare) / (early - bare),
      ...within,
    ),
  ]
}

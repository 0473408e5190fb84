import {ok} from 'node:assert'
import {execFileSync} from 'node:child_process'
import {mkdirSync, rmSync, statSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'
import {growthTable, growthTargets} from '../growth.js'
import {cached} from '../large-data.js'
import {OBJECTS_PER_VERSION, requireUnexpired, writeManyVersions} from '../many-versions.js'
import {alternate, measure, summariseSteps} from '../measure.js'
import {megabytes, section, table} from '../report.js'
import {SFA} from '../tools.js'
import {requireIdentical} from '../trees.js'

const STEPS = ['push', 'pull', 'pin', 'list --limit 20']
const SLOWDOWN = 1.3
const WHOLE_STORE_STEPS = ['stats', 'gc']
const MEMORY_BYTES = 512e6
/** Enough for `list` to print as much as it does from a large store. */
const FEW_VERSIONS = 20
const SMALL_FILES = 10
/** These commands are short, so their medians need more runs than others do, and can afford them. */
const RUNS_FACTOR = 3

const sfa = (store, ...args) => [...SFA, ...args, '--store', store]

/** Times small commands on copies of a nearly empty store and of large ones, and then stats and gc on the large ones. */
export async function largeStore({tools, runs, scratch, dir}, versions = 100_000) {
  const subject = `${versions} versions and ${versions * OBJECTS_PER_VERSION} objects`
  if (!tools.some(({name}) => name === 'sfa')) return {sections: [], targets: targetsOf(subject)}
  const counts = {empty: FEW_VERSIONS, tenth: versions / 10, full: versions}
  const stores = {}
  for (const [size, count] of Object.entries(counts)) {
    const original = await cached(dir, `large-store-${count}`, (path) => writeManyVersions(path, count))
    execFileSync('cp', ['-a', original, (stores[size] = join(scratch, size))])
    // The first writer of a copied store rebuilds its index.
    measure(sfa(stores[size], 'reindex'))
  }

  console.error('large-store: small commands')
  const samples = {empty: [], tenth: [], full: []}
  for (const [size, round] of alternate(Object.keys(stores), RUNS_FACTOR * runs))
    samples[size].push(smallCommands(stores[size], round, join(scratch, 'work')))
  const figures = Object.fromEntries(Object.keys(stores).map((size) => [size, summariseSteps(samples[size], STEPS)]))
  for (const size of ['tenth', 'full']) {
    console.error(`large-store: stats and gc, ${size} size`)
    figures[size].stats = measure(sfa(stores[size], 'stats'))
    figures[size].gc = await collect(stores[size], counts[size])
  }
  return {
    sections: [section(subject, `${smallTable(figures)}\n\n${growthTable(WHOLE_STORE_STEPS, figures)}`)],
    targets: targetsOf(subject, figures),
  }
}

function smallCommands(store, round, work) {
  const [source, restored] = [join(work, 'source'), join(work, 'restored')]
  mkdirSync(source, {recursive: true})
  for (let i = 0; i < SMALL_FILES; i++) writeFileSync(join(source, `${i}.txt`), `file ${i} of ${round}\n`.repeat(100))
  const sample = {
    push: measure(sfa(store, 'push', source, '--name', 'bench')),
    pull: measure(sfa(store, 'pull', 'bench', restored)),
    pin: measure(sfa(store, 'pin', 'bench', '--as', `round-${round}`)),
    'list --limit 20': measure(sfa(store, 'list', '--limit', '20')),
  }
  requireIdentical(source, restored)
  rmSync(work, {recursive: true})
  return sample
}

/** Fails unless gc has rebuilt the index, and has removed the expired versions and no others. */
async function collect(store, count) {
  const indexBytes = () => statSync(join(store, 'index', 'data.mdb')).size
  const before = indexBytes()
  const figures = measure(sfa(store, 'gc'))
  ok(indexBytes() < before, 'gc has not rebuilt the index')
  await requireUnexpired(store, count)
  return figures
}

const slowdownOf = ({empty, full}, step) => full[step].seconds / empty[step].seconds

function smallTable(figures) {
  const rows = STEPS.map((step) => [
    step,
    ...Object.values(figures).map((size) => (1000 * size[step].seconds).toFixed(0)),
    slowdownOf(figures, step).toFixed(2),
    megabytes(figures.full[step].memory),
  ])
  return table(['Step', 'ms, nearly empty', 'ms, a tenth', 'ms', 'Against nearly empty', 'Peak MB'], rows)
}

function targetsOf(subject, figures) {
  const small = STEPS.map((step) => {
    const slowdown = figures && slowdownOf(figures, step)
    return {
      goal: `${subject}: a small ${step} at most ${SLOWDOWN} times as long as on a nearly empty store`,
      ...(figures && {measured: slowdown.toFixed(2), met: slowdown <= SLOWDOWN}),
    }
  })
  return [...small, ...growthTargets(subject, WHOLE_STORE_STEPS, MEMORY_BYTES, figures)]
}

// What ten builds take after gc, beside Git, and what regrouping costs gc and a pull of the latest.
import {execFileSync} from 'node:child_process'
import {readFileSync, rmSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'
import {gc, openRemote, openStore, pull, push} from 'sfa'
import {Reachability} from '#src/objects/reachability.js'
import {Weigher} from '#src/objects/weigher.js'
import {BUILDS, HISTORIES, prepareWorkload} from '../corpus.js'
import {alternate, measure, median} from '../measure.js'
import {atMost, megabytes, section, table} from '../report.js'
import {SFA, TOOLS} from '../tools.js'
import {requireIdentical, totalsOf} from '../trees.js'

/** For each kind of gc: its flags, and the most that it may leave of Git's size. */
const KINDS = {gc: {flags: [], most: 1.7}, 'gc --aggressive': {flags: ['--aggressive'], most: 1.1}}
const MEMORY_MB = 500
/** Where a tar's first header has its time, in octal. */
const TAR_TIME_OFFSET = 136

const packBytes = (root) => totalsOf(join(root, 'packs')).bytes
const copy = (from, to) => (execFileSync('cp', ['-a', from, to]), to)
const collect = (store, flags) => measure([...SFA, 'gc', ...flags, '--store', store])

export async function history({runs, scratch, dir}) {
  const results = []
  for (const name of HISTORIES) {
    console.error(`The history ${name}`)
    const root = join(scratch, name)
    results.push({name, ...(await compare(prepareWorkload(dir, name).versions, root, runs))})
    rmSync(root, {recursive: true})
  }
  const long = await longHistory(prepareWorkload(dir, 'layer').versions, scratch, runs)
  const each = (cells) =>
    results.flatMap((result) => Object.keys(KINDS).map((kind) => cells(result, kind, result[kind])))
  const rows = each(({name, before, git}, kind, {size, whole, seconds, memory, pull, download}) => [
    ...[name, `\`${kind}\``],
    ...[before, size, whole, git].map((bytes) => (bytes / 1e6).toFixed(2)),
    ...[(size / git).toFixed(2), seconds.toFixed(1), megabytes(memory), pull.toFixed(2), download.toFixed(2)],
  ])
  const columns = [
    'Pushed',
    'Packs',
    'Whole store',
    'Git',
    'Packs / Git',
    'Seconds',
    'Peak MB',
    'Pull time',
    'Download',
  ]
  return {
    sections: [section('Ten builds, in MB', table(['History', 'After', ...columns], rows, 2)), long.section],
    targets: [
      ...each(({name, git}, kind, {size, pull, download}) => [
        atMost(`${name} after ${kind}, of Git's size`, KINDS[kind].most, size / git),
        atMost(`${name} after ${kind}: a pull, of its time before`, 1.25, pull),
        atMost(`${name} after ${kind}: a pull's download, of the version's own size`, 2, download),
      ]).flat(),
      ...long.targets,
    ],
  }
}

async function pushAll(path, versions) {
  const store = await openStore({path})
  for (const version of versions) await push(store, version, {name: 'bench'})
  await store.close()
  return path
}

async function compare(versions, root, runs) {
  const pushed = await pushAll(join(root, 'pushed'), versions)
  const own = packBytes(await pushAll(join(root, 'own'), versions.slice(-1)))
  const result = {before: packBytes(pushed), git: gitBytes(join(root, 'git'), versions)}
  for (const [kind, {flags}] of Object.entries(KINDS)) {
    const store = copy(pushed, join(root, kind))
    const cost = collect(store, flags)
    const sizes = {size: packBytes(store), whole: totalsOf(store).bytes}
    const pull = pullTime(pushed, store, versions.at(-1), runs)
    const bytes = flags.length > 0 ? await downloadedBytes(root, versions) : await neededBytes(store)
    result[kind] = {...cost, ...sizes, pull, download: bytes / own}
  }
  return result
}

/** The bytes of Git's pack and its index. */
function gitBytes(store, versions) {
  const {init, push, env} = TOOLS.git
  measure(init({store}), {env})
  for (const cwd of versions) measure(push({store}), {cwd, env})
  measure(['git', '--git-dir', store, 'repack', '-adfq', '--no-write-bitmap-index', '--window=250', '--depth=50'], {
    env,
  })
  return totalsOf(join(store, 'objects/pack')).bytes
}

/** The time of a pull of `latest` after gc, of that before. */
function pullTime(before, after, latest, runs) {
  const restored = `${after}.restored`
  const samples = {[before]: [], [after]: []}
  for (const [store, round] of alternate([before, after], 3 * runs)) {
    samples[store].push(measure(TOOLS.sfa.pull({store, restored})).seconds)
    if (round === 0) requireIdentical(latest, restored)
    rmSync(restored, {recursive: true})
  }
  return median(samples[after]) / median(samples[before])
}

/** The frames that a pull of the latest reads from a store. A plain gc regroups nothing that is downloaded. */
async function neededBytes(path) {
  const store = await openStore({path})
  const ref = await store.readRef(`version/bench@${BUILDS}`)
  const weigher = new Weigher()
  let bytes = 0
  for await (const reached of new Reachability(await store.objects([ref])).walk(ref.content.roots))
    for (const {stored} of reached) bytes += weigher.weigh(stored)
  await store.close()
  return bytes
}

/** What a pull of the latest downloads from a directory remote after an aggressive gc. */
async function downloadedBytes(root, versions) {
  const remote = await openRemote(join(root, 'remote'))
  for (const version of versions) await push(remote, version, {name: 'bench'})
  await gc(remote, {aggressive: true})
  return (await pull(await openRemote(remote.location), 'bench', join(root, 'downloaded'))).downloadedBytes
}

/** `layer` at ten builds and at a hundred. Each further build has the times in its tar changed once more. */
async function longHistory([first], scratch, runs) {
  const source = copy(first, join(scratch, 'build'))
  function* builds(count) {
    const tar = readFileSync(join(first, 'layer.tar'), 'latin1')
    const [time] = /^\d{11}/.exec(tar.slice(TAR_TIME_OFFSET))
    for (let build = 0; build < count; build++) {
      const later = (parseInt(time, 8) + 86_400 * build).toString(8)
      writeFileSync(join(source, 'layer.tar'), tar.replaceAll(time, later), 'latin1')
      yield source
    }
  }
  const results = []
  for (const count of [10, 100]) {
    console.error(`A history of ${count} builds`)
    const pushed = await pushAll(join(scratch, `pushed-${count}`), builds(count))
    const store = copy(pushed, join(scratch, `regrouped-${count}`))
    const cost = collect(store, ['--aggressive'])
    const sizes = [pushed, store].map(packBytes)
    results.push({count, sizes, ...cost, pull: pullTime(pushed, store, source, runs)})
  }
  const rows = results.map(({count, sizes, seconds, memory, pull}) => [
    ...[`${count}`, ...sizes.map(megabytes)],
    ...[seconds.toFixed(1), megabytes(memory), pull.toFixed(2)],
  ])
  const [short, long] = results
  return {
    section: section(
      '`gc --aggressive` of a longer `layer`',
      table(['Builds', 'Pushed MB', 'Packs MB', 'Seconds', 'Peak MB', 'Pull time'], rows),
    ),
    targets: [
      atMost('Regrouping 100 builds, of the time of 10', 12, long.seconds / short.seconds),
      atMost('Regrouping 100 builds, in MB of memory', MEMORY_MB, long.memory / 1e6),
      atMost('A pull after that, of its time before', 1.25, long.pull),
    ],
  }
}

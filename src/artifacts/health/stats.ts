import {hasCode, isDamage} from '../../base/error.js'
import {Glob} from '../../base/glob.js'
import {requireCount} from '../../base/units.js'
import {type Control, Meter} from '../../platform/control.js'
import {requireExisting} from '../../repository/existing.js'
import type {Repository} from '../../repository/repository.js'
import {listVersions} from '../names/read-versions.js'
import {listPins} from '../retention/pin.js'
import {type Counted, measureSpace, type Space} from './usage.js'

/** A version that gc collects while it is measured looks like damage, until the versions are listed again. */
const ATTEMPTS = 3

export interface StatsOptions extends Control {
  /** Give the usage of the names that match this, and no others. The totals are still of the whole repository. */
  glob?: string
  /** Give one usage for all names that share this many first segments. */
  depth?: number
}

type Nullable<T> = {[Field in keyof T]: T[Field] | null}

/** The fields of a Space are null if damage kept it from being measured. */
export interface Stats extends Nullable<Space> {
  location: string
  names: number
  versions: number
  pins: number
  /** The files and bytes of all versions added up, as if each were a plain copy. */
  files: number
  bytes: number
  packs: number
  /** The size of the packs, including what the next gc would free. */
  storedBytes: number
  /** The size of the journal, the index and the like. */
  overheadBytes: number
  /** What deduplication and compression save: `bytes` less `storedBytes`, and at least 0. */
  savedBytes: number
}

/** Counts a repository's names, versions and bytes, and says which names take the space. */
export async function stats(repository: Repository, options: StatsOptions = {}): Promise<Stats> {
  requireCount('--depth', options.depth, 1)
  const grouping = {
    glob: options.glob === undefined ? undefined : new Glob(options.glob),
    depth: options.depth ?? Infinity,
  }
  // A machine that has stored nothing has no store, but a remote is named on purpose.
  if (repository.traits.isShared) await requireExisting(repository)
  for (let attempt = 1; ; attempt++) {
    const {totals, counted} = await count(repository, options)
    try {
      const space = await measureSpace(repository, counted, grouping, options)
      if (grouping.glob && space.usage.length === 0) options.onWarning?.(`${options.glob} matches no name.`)
      return {...totals, ...space}
    } catch (error) {
      if (!isDamage(error) && !hasCode(error, 'not-found')) throw error
      if (attempt < ATTEMPTS) continue
      options.onWarning?.(`The space of each name is not known: ${(error as Error).message}. Run \`sfa verify\`.`)
      return {...totals, usage: null, deduplicatedBytes: null, compressedBytes: null}
    }
  }
}

async function count(
  repository: Repository,
  control: Control,
): Promise<{totals: Omit<Stats, keyof Space>; counted: Counted[]}> {
  const meter = new Meter(control, 'listing', 'items')
  const counted: Counted[] = []
  let [files, bytes] = [0, 0]
  for await (const {record, ref} of listVersions(repository)) {
    // A store needs only the roots, which take a quarter of the memory. A remote finds its map by the ref that it gave.
    const kept = repository.local ? {...ref, content: {value: null, roots: ref.content.roots, aliases: []}} : ref
    counted.push({name: record.name, bytes: record.bytes, ref: kept})
    files += record.files
    bytes += record.bytes
    await meter.advance(1)
  }
  const {pins} = await listPins(repository, control)
  const {packs, packBytes, overheadBytes} = await repository.usage()
  const counts = {names: new Set(counted.map(({name}) => name)).size, versions: counted.length, pins: pins.length}
  const sizes = {storedBytes: packBytes, overheadBytes, savedBytes: Math.max(0, bytes - packBytes)}
  return {totals: {location: repository.location, ...counts, files, bytes, packs, ...sizes}, counted}
}

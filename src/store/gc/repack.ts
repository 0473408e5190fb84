import {isRegrouped} from '../../format/storage/regrouped.js'
import {PACK_BYTES} from '../../objects/packer.js'
import {chooseSparse} from '../../objects/repack-policy.js'
import {transferEntries} from '../../objects/transfer.js'
import type {Meter} from '../../platform/control.js'
import type {CollectOptions} from '../../repository/repository.js'
import {heldPacks, Scratch} from '../disk/scratch.js'
import {Staging} from '../disk/staging.js'
import type {IndexedJournal} from '../index/indexed-journal.js'
import {StoreObjects} from '../index/objects.js'
import type {Candidate, LiveSet} from './live-set.js'

/** Each step writes about one new pack, and so needs little free space. */
export const STEP_BYTES = PACK_BYTES / 2
/** Until a step commits, each entry that it moves may keep a page of the index in memory. */
export const STEP_ENTRIES = 25_000

/** The packs worth repacking. A quarantined one cannot be copied, so it waits for repair unless no dead byte may stay. */
export function sparsePacks({candidates, state}: LiveSet, options: CollectOptions): Candidate[] {
  const used = [...candidates.values()].filter(
    ({name, liveEntries}) =>
      liveEntries > 0 && state.packs.has(name) && (options.compact || !state.quarantined.has(name)),
  )
  const added = [...state.packs].flatMap(([name, size]) => (isRegrouped(name) && !candidates.has(name) ? {size} : []))
  const usedBytes = [...used, ...added].reduce((sum, {size}) => sum + size, 0)
  return chooseSparse(used, usedBytes, options)
}

/** Commits new packs with the live entries of `packs`, as `replacePacks` does. */
export function repack(
  journal: IndexedJournal,
  liveSet: LiveSet,
  packs: readonly Candidate[],
  meter: Meter,
  signal?: AbortSignal,
): Promise<Staging['packs']> {
  const groups = liveSet.entriesOf(packs)
  const fill = async (staging: Staging): Promise<string[]> => {
    await transferEntries(new StoreObjects(journal), groups, staging.packer, {trusted: true, meter})
    await staging.flush()
    return packs.map(({name}) => name)
  }
  return replacePacks(journal, liveSet, packs, {fill, signal})
}

interface Replacement {
  /** Writes and flushes new packs. Returns the old ones whose live entries, as they were at the start, are all in those. */
  fill: (staging: Staging) => Promise<string[]>
  prefix?: string
  signal?: AbortSignal
}

/**
 * Commits new packs in the place of some of `packs`, in one record, and returns them. A pack that a writer has come to
 * need meanwhile stays.
 */
export async function replacePacks(
  journal: IndexedJournal,
  liveSet: LiveSet,
  packs: readonly Candidate[],
  {fill, prefix, signal}: Replacement,
): Promise<Staging['packs']> {
  const before = packs.map(({liveEntries}) => liveEntries)
  const scratch = await journal.writeLocked(signal, () => new Scratch(journal.packs))
  const staging = new Staging(() => Promise.resolve(scratch.packs), undefined, prefix)
  try {
    const copied = new Set(await fill(staging))
    await liveSet.catchUp()
    return await journal.writeLocked(signal, async () => {
      await liveSet.catchUp()
      const held = heldPacks(journal.packs)
      const dropped = packs.filter(
        ({name, liveEntries}, i) => copied.has(name) && liveEntries === before[i] && !held.has(name),
      )
      if (dropped.length === 0) return []
      journal.packs.adopt(scratch.packs, staging.packs)
      journal.append([{dropped: dropped.map(({name}) => name), packs: staging.packs}])
      return staging.packs
    })
  } finally {
    await staging.close()
    scratch.close()
  }
}

// Garbage collection of a store. Its steps are listed under "gc" in docs/format.md.
import {existsSync} from 'node:fs'
import {join} from 'node:path'
import {ADVICE} from '../../base/advice.js'
import {SfaError} from '../../base/error.js'
import {deadBytes, repackSteps} from '../../objects/repack-policy.js'
import {Meter} from '../../platform/control.js'
import {removeFile} from '../../platform/disk.js'
import type {CollectOptions} from '../../repository/repository.js'
import {DAMAGED_JOURNAL} from '../disk/journal.js'
import {maintenanceLock, maintenanceLockPath, waitForMaintenance} from '../disk/locks.js'
import {isOutOfSpace, keepReserve} from '../disk/reserve.js'
import {heldPacks, removeAbandonedScratch} from '../disk/scratch.js'
import type {IndexedJournal} from '../index/indexed-journal.js'
import {LiveSet} from './live-set.js'
import {ExaminedPacks, regroupStore} from './regroup.js'
import {repack, sparsePacks, STEP_BYTES, STEP_ENTRIES} from './repack.js'

/** The index is rebuilt once this share of its rows describes dropped packs, or was moved and left free pages behind. */
const STALE_ROWS = 0.25
/** A ref's own row and its aliases. */
const ROWS_PER_REF = 3

/** A dry run only reads. Where it cannot create the lock's file, no gc has run yet for it to wait for. */
async function dryRun(journal: IndexedJournal, options: CollectOptions): Promise<number> {
  const {isWritable} = journal.lock
  const run = async (): Promise<number> =>
    estimate(journal, await LiveSet.take(journal, options, options.dryRunWithout), options)
  if (!isWritable && !existsSync(maintenanceLockPath(journal.layout))) return run()
  return (await waitForMaintenance(journal.layout, options, !isWritable)).releaseAfter(run)
}

/** Frees what no ref reaches, beside running writers, and returns the number of bytes freed. */
export async function collectGarbage(journal: IndexedJournal, options: CollectOptions): Promise<number> {
  if (options.dryRunWithout) return dryRun(journal, options)
  const {signal} = options
  const lock = await maintenanceLock(journal.layout, options)
  return lock.releaseAfter(async () => {
    let freed = await journal.writeLocked(signal, () => {
      journal.reopenIndex()
      return removeAbandonedScratch(journal.packs)
    })
    const liveSet = await LiveSet.take(journal, options)
    await sweep(journal, liveSet, signal)
    // Unlinking before any repacking is what frees a full disk.
    freed += await unlinkUnlisted(journal, liveSet, signal)
    const rewritten = await rewrite(journal, liveSet, options)
    freed += rewritten.freed
    await journal.writeLocked(signal, async () => {
      await liveSet.finish()
      compactJournal(journal, rewritten.regroupedEntries, options)
    })
    for (const pack of journal.rechecks.list()) if (!liveSet.state.packs.has(pack)) journal.rechecks.remove(pack)
    if (options.compact) removeFile(join(journal.layout.root, DAMAGED_JOURNAL))
    if (options.compact) requireNoDeadBytes(journal, liveSet)
    return Math.max(0, freed)
  })
}

/** Drops the packs with nothing live. Newer roots are marked first, under the same lock. */
async function sweep(journal: IndexedJournal, liveSet: LiveSet, signal?: AbortSignal): Promise<void> {
  await liveSet.catchUp()
  await journal.writeLocked(signal, async () => {
    await liveSet.catchUp()
    const held = heldPacks(journal.packs)
    const dead = [...liveSet.candidates.values()].filter(({name, live}) => live.length === 0 && !held.has(name))
    if (dead.length > 0) journal.append([{dropped: dead.map(({name}) => name)}])
  })
}

/** Removes the pack files that the journal does not list: dropped ones, and those of writers that crashed. */
function unlinkUnlisted(journal: IndexedJournal, liveSet: LiveSet, signal?: AbortSignal): Promise<number> {
  return journal.writeLocked(signal, async () => {
    await liveSet.catchUp()
    const {names, bytes} = unlisted(journal, liveSet)
    journal.packs.remove(names)
    journal.reopenIndex()
    return bytes
  })
}

function unlisted({packs}: IndexedJournal, {state}: LiveSet): {names: string[]; bytes: number} {
  const names = packs.list().filter((name) => !state.packs.has(name))
  return {names, bytes: names.reduce((sum, name) => sum + (packs.size(name) ?? 0), 0)}
}

/** Regroups what is new, and then repacks what is still sparse. */
async function rewrite(
  journal: IndexedJournal,
  liveSet: LiveSet,
  options: CollectOptions,
): Promise<{freed: number; regroupedEntries: number}> {
  const {signal} = options
  const examined = new ExaminedPacks(journal.layout.root)
  const result = {freed: 0, regroupedEntries: 0}
  const orWarn = async (isRequired: boolean | undefined, warning: string, work: () => Promise<void>): Promise<void> =>
    work().catch((error: unknown) => {
      if (isRequired || !isOutOfSpace(error)) throw error
      options.onWarning?.(warning)
    })

  await orWarn(options.aggressive, 'The disk is too full to regroup.', async () => {
    for await (const {bytes, entries} of regroupStore(journal, liveSet, examined, options)) {
      result.freed += (await unlinkUnlisted(journal, liveSet, signal)) - bytes
      result.regroupedEntries += entries
    }
  })
  const held = await journal.writeLocked(signal, () => heldPacks(journal.packs))
  const sparse = sparsePacks(liveSet, options).filter(({name}) => !held.has(name))
  const meter = new Meter(options, 'repacking', 'bytes', Math.round(sparse.reduce((sum, p) => sum + p.liveBytes, 0)))
  await orWarn(options.compact, 'The disk is too full to repack, so some dead bytes remain.', async () => {
    for (const step of repackSteps(sparse, STEP_BYTES, STEP_ENTRIES)) {
      for (const {name, size} of await repack(journal, liveSet, step, meter, signal)) {
        result.freed -= size
        if (step.every((pack) => examined.names.has(pack.name))) examined.names.add(name)
      }
      result.freed += await unlinkUnlisted(journal, liveSet, signal)
    }
  })
  examined.save(liveSet.state.packs.keys())
  return result
}

/** With `compact` the index is always built anew, because LMDB's free pages still hold what was deleted. */
function compactJournal(journal: IndexedJournal, moved: number, {compact = false}: CollectOptions): void {
  const [{index}, state] = [journal, journal.readState()]
  const {postingCount} = index
  const refRows = ROWS_PER_REF * state.refs.size + (postingCount ?? 0)
  const needed = index.packs().reduce((sum, {entries}) => sum + entries + 1, refRows)
  const isIncomplete = !journal.isPersisted || postingCount === undefined
  const rebuild = compact || isIncomplete || needed - moved < journal.lmdb.database!.rowCount * (1 - STALE_ROWS)
  // A stat cache is of no use once the path that was pushed is gone.
  const caches: Array<[string, Uint8Array | undefined]> = []
  for (const path of compact ? [] : index.cachedPaths()) {
    if (!existsSync(path)) caches.push([path, undefined])
    else if (rebuild) caches.push([path, index.cache(path)])
  }
  try {
    journal.compact(state, rebuild, caches)
  } catch (error) {
    if (compact || !isOutOfSpace(error)) throw error
  }
  keepReserve(journal.layout.root)
}

function requireNoDeadBytes(journal: IndexedJournal, {candidates, state}: LiveSet): void {
  if (![...candidates.values()].some((pack) => state.packs.has(pack.name) && deadBytes(pack) > 0)) return
  throw new SfaError('conflict', `Dead bytes remain in ${journal.layout.root}: a running push relies on their packs`, {
    hint: ADVICE.compactStoreLater,
  })
}

/** How many bytes gc would free. */
function estimate(journal: IndexedJournal, liveSet: LiveSet, options: CollectOptions): number {
  const dead = [...liveSet.candidates.values()].filter(({live}) => live.length === 0)
  const freed = [...dead, ...sparsePacks(liveSet, options)].reduce((sum, pack) => sum + deadBytes(pack), 0)
  return freed + unlisted(journal, liveSet).bytes
}

import {ADVICE} from '../../base/advice.js'
import {SfaError, unlessDamaged} from '../../base/error.js'
import {formatSize} from '../../base/units.js'
import {randomHex} from '../../compute/hash.js'
import {deadBytes} from '../../objects/repack-policy.js'
import {controlOf} from '../../platform/control.js'
import {toArray} from '../../platform/pipeline.js'
import type {CollectOptions} from '../../repository/repository.js'
import {type ListedFile, UNFINISHED} from '../backend/backend.js'
import {isTagged} from '../layout/alias-files.js'
import {INTENT_LIFE_MS} from '../layout/intent.js'
import {ALIASES, CLOCK, CONDEMNATIONS, MAPS, packKey, PACKS, SNAPSHOT} from '../layout/keys.js'
import type {BackendSession} from '../layout/session.js'
import {listNamed, LiveSet} from './live-set.js'
import {regroupRemote} from './regroup.js'
import {renewHints} from './renew-hints.js'
import {repack} from './repack.js'
import {findSparsePacks, type LivePack} from './survey.js'

/** The most rounds of repacking. Where an object is in two packs, a new map may take the other copy, and call for another. */
const MAX_ROUNDS = 16

/** gc warns when unfinished writes hold this share of the packs' bytes. */
const NOTABLY_HELD = 0.1

/** What a sweep has freed, and the packs that it has left. */
interface Swept {
  freed: number
  liveSet: LiveSet
  packs: Map<string, ListedFile>
}

const sizeOf = (files: Iterable<ListedFile>): number => [...files].reduce((sum, {size}) => sum + size, 0)

/** Frees what no ref needs, beside running writers and other runs of itself. Returns the number of bytes freed. */
export async function collectGarbage(session: BackendSession, options: CollectOptions): Promise<number> {
  if (options.dryRunWithout) return estimate(session, options)
  const before = session.addedBytes
  let last = await sweep(session, {withHints: true})
  let {freed} = last
  for (let round = 0; round === 0 || options.compact; round++) {
    if (round === MAX_ROUNDS) throw notCompact(session, `some were left after ${MAX_ROUNDS} rounds of repacking`)
    const {liveSet} = last
    const {sparse, small, whole} = await findSparsePacks(session, liveSet, options)
    // Listed after the intents were read, so that it has the packs of a write that had ended by then.
    const left = options.compact ? [...(await listNamed(session, PACKS)).keys()].filter((name) => !whole.has(name)) : []
    // Any other pack that is neither sparse nor whole shows that refs have changed, and calls for another round.
    const isSettled = sparse.length === 0 && left.every((name) => liveSet.covers(name) && !liveSet.isMapped(name))
    if (isSettled && left.length > 0)
      throw notCompact(session, 'an unfinished push or gc holds packs that no version needs')
    const aggressive = options.aggressive && round === 0
    if (isSettled && small.length === 0 && !aggressive) break
    const replaced = await regroupRemote(session, last, sparse, {
      ...controlOf(options),
      aggressive,
      newestFirst: options.newestFirst,
    })
    const unreplaced = (some: LivePack[]): LivePack[] => some.filter(({name}) => !replaced.has(name))
    await repack(session, unreplaced(sparse), options)
    // Joining is only for speed, so packs that cannot be read stay as they are.
    for (const packs of small) await unlessDamaged(() => repack(session, unreplaced(packs), options))
    last = await sweep(session)
    freed += last.freed
  }
  await renewSnapshot(session, last.liveSet)
  warnOfHeld(last, options)
  return Math.max(0, freed - (session.addedBytes - before))
}

function warnOfHeld({liveSet, packs}: Swept, {maxBytes = Infinity, onWarning}: CollectOptions): void {
  const held = sizeOf([...packs].flatMap(([name, file]) => (liveSet.isMapped(name) ? [] : file)))
  const total = sizeOf(packs.values())
  if (held > 0 && (held >= NOTABLY_HELD * total || total > maxBytes)) {
    const excess = total > maxBytes ? ', so the packs do not fit yet' : ''
    onWarning?.(
      `An unfinished push or gc holds ${formatSize(held)} that no version needs${excess}. ${ADVICE.killedWriter}`,
    )
  }
}

/** Stores a snapshot of the refs and maps that exist now, and of no others. */
async function renewSnapshot(session: BackendSession, {tags}: LiveSet): Promise<void> {
  await session.loadSnapshot()
  const snapshot = session.snapshot.encode(tags)
  if (snapshot) await session.writeBytes(SNAPSHOT, snapshot)
}

function notCompact({location}: BackendSession, reason: string): SfaError {
  return new SfaError('conflict', `Dead bytes may remain in ${location}: ${reason}`, {
    hint: `${ADVICE.compactRemoteLater} ${ADVICE.killedWriter}`,
  })
}

/**
 * Chooses candidates, condemns them, reads every intent and then every ref, and deletes the candidates that none covers.
 * A writer whose intent comes too late to be read finds the condemnation, or finds the pack gone.
 */
async function sweep(session: BackendSession, {withHints = false} = {}): Promise<Swept> {
  const [packs, maps] = [await listNamed(session, PACKS), await listNamed(session, MAPS)]
  const others = await toArray(session.readAll('condemnation', CONDEMNATIONS))
  const now = await serverTime(session)
  const preview = await LiveSet.take(session, maps, now)
  const lapsed = async (area: string): Promise<ListedFile[]> =>
    (await toArray(session.list(area))).filter(({modified}) => now - modified > INTENT_LIFE_MS)
  const unfinished = await lapsed(UNFINISHED)
  const strays = (await lapsed(ALIASES)).filter(({key}) => isTagged(key) && !preview.pointers.has(key))
  const uncovered = (files: Map<string, ListedFile>): string[] =>
    [...files.keys()].filter((name) => !preview.covers(name))
  const candidates = {packs: uncovered(packs), maps: uncovered(maps)}
  // Hints are renewed by way of the maps that are about to go.
  if (withHints)
    await renewHints(
      session,
      preview,
      candidates.maps.map((name) => maps.get(name)!),
    )

  const condemnation = CONDEMNATIONS + randomHex(16)
  let liveSet = preview
  const deleting: ListedFile[] = []
  if (candidates.packs.length + candidates.maps.length > 0) {
    try {
      await session.write('condemnation', condemnation, candidates)
      liveSet = await LiveSet.take(session, maps, now)
    } catch (error) {
      await session.tidy([condemnation])
      throw error
    }
    for (const [names, files] of [[candidates.packs, packs] as const, [candidates.maps, maps] as const]) {
      for (const name of names.filter((name) => !liveSet.covers(name))) {
        deleting.push(files.get(name)!)
        files.delete(name)
      }
    }
    // If this fails, a delete may still land, and the condemnation must stay.
    await session.remove(deleting.map(({key}) => key))
    await session.tidy([condemnation])
  }

  // Another run's condemnation can go only when all that it names is gone, since that run may still be deleting.
  const spent = []
  for (const other of others) if (await allGone(session, other)) spent.push(other.file)
  await session.remove([...[...spent, ...unfinished, ...strays].map(({key}) => key), ...liveSet.expiredIntents])
  return {freed: sizeOf([...deleting, ...unfinished]), liveSet, packs}
}

async function allGone(session: BackendSession, {packs, maps}: {packs: string[]; maps: string[]}): Promise<boolean> {
  for (const key of [...packs.map(packKey), ...maps.map((name) => MAPS + name)]) {
    if (await session.readRange(key, {offset: 0, length: 1})) return false
  }
  return true
}

/** The time by the server's clock, which is read from a file that is written for the purpose. */
export async function serverTime(session: BackendSession): Promise<number> {
  await session.writeBytes(CLOCK, Buffer.from(randomHex(8)))
  const [clock] = await toArray(session.list(CLOCK))
  return clock?.modified ?? NaN
}

async function estimate(session: BackendSession, options: CollectOptions): Promise<number> {
  const [packs, maps] = [await listNamed(session, PACKS), await listNamed(session, MAPS)]
  const files = [...packs, ...maps]
  const liveSet = await LiveSet.take(session, maps, undefined, options.dryRunWithout)
  const dead = files.filter(([name]) => !liveSet.covers(name)).map(([, file]) => file)
  return (await findSparsePacks(session, liveSet, options)).sparse.reduce(
    (sum, pack) => sum + deadBytes(pack),
    sizeOf(dead),
  )
}

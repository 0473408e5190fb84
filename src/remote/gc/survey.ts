// Which of a remote's packs gc should rewrite. Finding out means walking the refs that use them, so a pack that was not
// worth it is noted, and passed over until its users change.
import {isDeepStrictEqual} from 'node:util'
import {hasCode} from '../../base/error.js'
import {sha256} from '../../compute/hash.js'
import type {ObjectId} from '../../format/id.js'
import {isRegrouped} from '../../format/storage/regrouped.js'
import {encodeDocument} from '../../format/storage/remote.js'
import {chooseSparse, deadBytes, type PackUse} from '../../objects/repack-policy.js'
import {Weigher} from '../../objects/weigher.js'
import {Meter} from '../../platform/control.js'
import {mapAhead} from '../../platform/pipeline.js'
import type {EntryGroup} from '../../repository/objects.js'
import type {CollectOptions} from '../../repository/repository.js'
import {unlessUnusable} from '../layout/hints.js'
import {SURVEY} from '../layout/keys.js'
import {MappedObjects} from '../layout/mapped-objects.js'
import {findNeeds} from '../layout/needs.js'
import type {BackendSession} from '../layout/session.js'
import type {LiveSet, MappedRef} from './live-set.js'

const PARALLEL_WALKS = 4
/** Packs below this size are joined, if there are `LEAST_JOINED` with the same users: those will all die together. */
const SMALL_PACK_BYTES = 1024 * 1024
const LEAST_JOINED = 6

/** A pack, the entries that are needed from it, and the refs that need them. */
export interface LivePack extends PackUse {
  groups: Map<ObjectId, EntryGroup>
  users: MappedRef[]
}

interface Survey {
  /** The partly dead packs that are worth rewriting. */
  sparse: LivePack[]
  /** Sets of small packs that are worth joining. */
  small: LivePack[][]
  /** The packs in which every entry was seen to be needed. */
  whole: Set<string>
}

/** What the maps alone say about a pack. */
interface MappedUse {
  size: number
  tail: number
  /** Whether one ref needs all of it. */
  isFull: boolean
  users: MappedRef[]
}

export async function findSparsePacks(
  session: BackendSession,
  {refs}: LiveSet,
  options: CollectOptions,
): Promise<Survey> {
  const uses = usesOf(refs)
  const usersHash = new Map(Array.from(uses, ([name, {users}]) => [name, hashOf(users)]))
  const full = [...uses].filter(([, {isFull}]) => isFull).map(([name]) => name)
  const joinable = options.compact ? [] : joinableAmong(uses, usersHash)
  const unsure = new Set([...[...uses.keys()].filter((name) => !uses.get(name)!.isFull), ...joinable.flat()])

  const isRoutine = !options.compact && options.maxBytes === undefined
  const noted =
    (unsure.size > 0 && isRoutine && (await unlessUnusable(() => session.read('survey', SURVEY)))?.packs) || {}
  const packs = await measure(
    session,
    new Map([...uses].filter(([name]) => unsure.has(name) && noted[name] !== usersHash.get(name))),
    options,
  )

  const total = [...uses.values()].reduce((sum, {size}) => sum + size, 0)
  const sparse = chooseSparse([...packs.values()], total, options)
  for (const {name} of sparse) unsure.delete(name)
  const settled = Object.fromEntries(Array.from(unsure, (name) => [name, usersHash.get(name)!]))
  if (isRoutine && !options.dryRunWithout && !isDeepStrictEqual(settled, noted))
    await session.offer(SURVEY, encodeDocument(sha256, 'survey', {packs: settled}))

  const small = joinable.map((names) => names.flatMap((name) => (unsure.has(name) ? (packs.get(name) ?? []) : [])))
  const filled = [...packs.values()].filter((pack) => deadBytes(pack) === 0).map(({name}) => name)
  return {sparse, small: small.filter(({length}) => length > 1), whole: new Set([...full, ...filled])}
}

export function usesOf(refs: readonly MappedRef[]): Map<string, MappedUse> {
  const uses = new Map<string, MappedUse>()
  for (const user of refs) {
    for (const {name, size, tail, full} of user.packs) {
      const use = uses.get(name) ?? {size, tail, isFull: false, users: []}
      use.isFull ||= full
      use.users.push(user)
      uses.set(name, use)
    }
  }
  return uses
}

const hashOf = (users: readonly MappedRef[]): string =>
  sha256(Buffer.from([...new Set(users.map(({ref}) => ref.map))].sort().join())).slice(0, 16)

function joinableAmong(uses: ReadonlyMap<string, MappedUse>, usersHash: ReadonlyMap<string, string>): string[][] {
  const byUsers = new Map<string, string[]>()
  for (const [name, {size}] of uses) {
    const users = usersHash.get(name)!
    if (size < SMALL_PACK_BYTES && !isRegrouped(name) && !byUsers.get(users)?.push(name)) byUsers.set(users, [name])
  }
  return [...byUsers.values()].filter(({length}) => length >= LEAST_JOINED)
}

/** Walks the users of some packs, to find what is needed of each. */
export async function measure(
  session: BackendSession,
  wanted: ReadonlyMap<string, MappedUse>,
  options: CollectOptions,
): Promise<Map<string, LivePack>> {
  const users = new Set([...wanted.values()].flatMap((use) => use.users))
  const meter = new Meter(options, 'marking', 'items', users.size)
  const walk = async (user: MappedRef) => {
    const objects = await MappedObjects.load(session, [user.ref])
    const needs = await findNeeds(objects, user.ref.content!.roots).catch(unlessRemoved)
    return {user, reader: objects.packed, needs}
  }

  const packs = new Map<string, LivePack>()
  const weigher = new Weigher()
  for await (const {user, reader, needs} of mapAhead(users, PARALLEL_WALKS, walk)) {
    for (const [name, entries] of needs ?? []) {
      const known = reader.packs.get(name)
      if (!wanted.has(name) || !known) continue
      const pack: LivePack = packs.get(name) ?? {...known, liveEntries: 0, liveBytes: 0, groups: new Map(), users: []}
      packs.set(name, pack)
      pack.users.push(user)
      const fresh = [...entries].filter(([id]) => !pack.groups.has(id))
      for (const [id, group] of fresh) pack.groups.set(id, group)
      for (const stored of await reader.find(fresh.map(([id]) => id)))
        pack.liveBytes += stored ? weigher.weigh(stored) : 0
      pack.liveEntries = pack.groups.size
    }
    await meter.advance(1)
  }
  return packs
}

function unlessRemoved(error: unknown): undefined {
  if (!hasCode(error, 'not-found')) throw error
  return undefined
}

// Copies objects from one repository to another, keeping whole frames where it can so that little is compressed again.
import {unlessDamaged} from '../base/error.js'
import {frameIsIntact} from '../compute/frames.js'
import type {Link, ObjectId} from '../format/id.js'
import {type ChunkList} from '../format/objects/chunk-list.js'
import type {TypedLink} from '../format/objects/links.js'
import {isWideFrame} from '../format/storage/frame.js'
import {type Control, Meter} from '../platform/control.js'
import {batches} from '../platform/pipeline.js'
import type {EntryGroup, EntrySink, FrameRead, Objects} from '../repository/objects.js'
import type {Transaction} from '../repository/transaction.js'
import {GroupedIds} from './entry-groups.js'
import {KeptFrames} from './kept-frames.js'
import {Reachability, type Reached} from './reachability.js'
import {isChunked, missingObject, readChunkLists} from './read-objects.js'
import {verifyChunkLists, verifyFrame} from './verify-foreign.js'

/** The smallest frame that is kept as it is. A smaller one compresses better when it is joined with others. */
export const WORTH_KEEPING_BYTES = 64 * 1024
const IDS_PER_QUESTION = 8192
/** How many entries are transferred at a time: more than any pack holds. */
const WINDOW_ENTRIES = 65_536
const LISTS_AT_A_TIME = 1024

export interface TransferOptions {
  /** Whether the entries were verified when they were stored, so that a frame's checksum vouches for them. */
  trusted: boolean
  /** Whether the sink may get wide frames. Otherwise their entries are packed anew. */
  keepsWide?: boolean
  meter: Meter
}

/** Writes exactly these entries to a sink, and so no byte of their neighbours. */
export async function transferEntries(
  from: Objects,
  groups: Iterable<[ObjectId, EntryGroup]>,
  to: EntrySink,
  options: TransferOptions,
): Promise<void> {
  const outstanding = new Map(groups)
  for await (const frameRead of from.readFrames([...outstanding.keys()])) {
    await transferFrame(frameRead, (id) => outstanding.get(id)!, to, options)
    for (const {id} of frameRead.entries) outstanding.delete(id)
    await options.meter.advance(frameRead.frame.length)
  }
  for (const id of outstanding.keys()) throw missingObject(id)
}

/** Any number of entries to transfer. They go a few whole packs at a time, so that each frame is still read once. */
export class TransferPlan {
  readonly #groups = new GroupedIds()
  readonly #byPack = new Map<string, number[]>()
  #bytes = 0

  add(entry: Reached): void {
    if (!this.#groups.add(entry)) return
    const [{pack, weight}, number] = [entry.stored, this.#groups.size - 1]
    if (!this.#byPack.get(pack)?.push(number)) this.#byPack.set(pack, [number])
    this.#bytes += weight
  }

  async send(from: Objects, to: EntrySink, options: CopyOptions): Promise<void> {
    const meter = new Meter(options, options.phase, 'bytes', Math.round(this.#bytes))
    for (const window of this.#windows()) {
      const groups = window.sort((a, b) => a - b).map((number) => this.#groups.at(number))
      await transferEntries(from, groups, to, {trusted: options.trusted, meter})
    }
  }

  *#windows(): Generator<number[]> {
    let window: number[] = []
    for (const numbers of this.#byPack.values()) {
      // A server does not name its packs, so all of its entries seem to be in one.
      for (const part of batches(numbers, WINDOW_ENTRIES)) {
        if (window.length + part.length > WINDOW_ENTRIES) {
          yield window
          window = []
        }
        for (const number of part) window.push(number)
      }
    }
    yield window
  }
}

/** A frame that is wanted whole is kept as it is. From any other, the entries are verified and packed anew. */
export async function transferFrame(
  {frame, entries, whole}: FrameRead,
  group: (id: ObjectId) => EntryGroup,
  to: EntrySink,
  {trusted, keepsWide}: Omit<TransferOptions, 'meter'>,
): Promise<void> {
  const keep =
    whole && (keepsWide || !isWideFrame(frame)) && frame.length >= WORTH_KEEPING_BYTES && frameIsIntact(frame)
  for (const {id, type, bytes} of keep && trusted ? [] : await verifyFrame({frame, entries})) {
    if (!keep) await to.add(id, bytes, type === 'chunks' ? 'lists' : group(id))
  }
  if (keep) await to.addFrame(frame, entries)
}

export interface CopyOptions extends Control, Pick<TransferOptions, 'trusted'> {
  /** What progress reports call the work. */
  phase: string
}

/** Adds to a transaction whatever it lacks of all that `roots` reach, and flushes it. */
export async function copyObjects(
  from: Objects,
  roots: readonly TypedLink[],
  to: Transaction,
  options: CopyOptions,
): Promise<void> {
  const {plan, lists} = await planTransfer(from, roots, to, options)
  // Reading from any destination but a store is a download.
  const kept = options.trusted || to.local || lists.length === 0 ? undefined : new KeptFrames()
  await plan.send(kept?.recording(from) ?? from, to, options)
  // A chunk list from outside is stored only once its chunks, as they were received, have been verified against it.
  if (!options.trusted) await to.flush()
  const total = lists.reduce((sum, {size}) => sum + size, 0)
  const meter = options.trusted ? undefined : new Meter(options, 'verifying', 'bytes', total)
  for (const links of batches(lists, LISTS_AT_A_TIME)) {
    const claimed = await readChunkLists(from, links)
    const unverified = kept ? await withoutStored(to.objects, claimed) : claimed
    if (meter) await verifyChunkLists(kept?.replaying(to.objects) ?? to.objects, unverified, meter)
    for (const [id, list] of claimed) await to.add(id, list.bytes, 'lists')
  }
  await to.flush()
}

/** The `claimed` lists, less those that the destination has byte for byte, and which so bring it nothing new. */
async function withoutStored(
  objects: Objects,
  claimed: ReadonlyMap<ObjectId, ChunkList>,
): Promise<Map<ObjectId, ChunkList>> {
  const found = await objects.find([...claimed.keys()])
  const links = Array.from(claimed, ([id, {size}]) => ({id, size})).filter((_, i) => found[i]?.type === 'chunks')
  const stored = await unlessDamaged(() => readChunkLists(objects, links))
  const isStored = (id: ObjectId, {bytes}: ChunkList): boolean =>
    stored?.has(id) === true && Buffer.compare(stored.get(id)!.bytes, bytes) === 0
  return new Map([...claimed].filter(([id, list]) => !isStored(id, list)))
}

async function planTransfer(
  from: Objects,
  roots: readonly TypedLink[],
  to: Transaction,
  control: Control,
): Promise<{plan: TransferPlan; lists: Link[]}> {
  const meter = new Meter(control, 'comparing', 'items')
  const plan = new TransferPlan()
  const lists = new Map<ObjectId, Link>()
  for await (const reached of new Reachability(from).walk(roots)) {
    for (const batch of batches(reached, IDS_PER_QUESTION)) {
      const missing = await to.missing(batch.map(({id}) => id))
      for (const entry of batch) {
        if (!missing.has(entry.id)) continue
        if (isChunked(entry)) lists.set(entry.id, entry)
        else plan.add(entry)
      }
    }
    await meter.advance(reached.length)
  }
  return {plan, lists: [...lists.values()]}
}

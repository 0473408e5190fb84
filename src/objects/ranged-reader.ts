import {corrupt} from '../base/error.js'
import {sha256} from '../compute/hash.js'
import type {ObjectId} from '../format/id.js'
import {decodePackTable, PACK_FOOTER_BYTES, PACK_HEADER, type PackFrame} from '../format/storage/pack.js'
import {BufferPool} from '../platform/buffer-pool.js'
import {mapAhead} from '../platform/pipeline.js'
import type {FrameRead, Objects, StoredEntry} from '../repository/objects.js'
import {LocationTable} from './location-table.js'
import {describeLocation, type FrameRequest, frameRequests, type Location} from './locations.js'
import {coalesce, RANGE_BYTES, type RangeRequest} from './ranges.js'

/** How many ranges are downloaded ahead of the one in use. */
const RANGES_AHEAD = 4
/** The longest range that is not worth a buffer from the pool. */
const SHORT_RANGE_BYTES = 160 * 1024
/** How much is kept of frames that were only partly wanted. Those of trees are asked for again at each depth. */
const CACHE_BYTES = 16 * 1024 * 1024
/** The largest table that is read: several times what any writer produces. */
const MAX_TABLE_BYTES = 16 * 1024 * 1024

/** Reads a range of a pack, or returns undefined if the pack is gone. */
export type ReadPack = (pack: string, range: RangeRequest) => Promise<Uint8Array | undefined>

/** Sees each frame that is read, and returns the bytes to use for it. */
export type CheckFrame = (pack: KnownPack, offset: number, frame: Uint8Array) => Promise<Uint8Array>

export interface KnownPack {
  name: string
  size: number
  /** The length of its table and footer. */
  tail: number
  entries: number
}

/** A pack and its decoded table. */
export interface Table {
  pack: KnownPack
  frames: readonly PackFrame[]
  /** The pack's last bytes, if more than the table was fetched. Frames that lie in them need no request. */
  end?: Uint8Array
}

export function describePack(name: string, size: number, frames: readonly PackFrame[]): Table {
  const tail = frames.reduce((rest, {length}) => rest - length, size - PACK_HEADER.length)
  return {pack: {name, size, tail, entries: frames.reduce((sum, {entries}) => sum + entries.length, 0)}, frames}
}

/** Reads a pack's table, and in the same request the `ahead` bytes before it. Returns undefined if the pack is gone. */
export async function readTable(
  read: ReadPack,
  {name, size, tail}: Omit<KnownPack, 'entries'>,
  ahead = 0,
): Promise<Table | undefined> {
  if (tail < PACK_FOOTER_BYTES || tail > Math.min(size, MAX_TABLE_BYTES))
    throw corrupt(`Pack ${name} has a table of absurd size`)
  const length = Math.min(size, tail + ahead)
  const bytes = await read(name, {offset: size - length, length})
  const frames = bytes && decodePackTable(sha256, bytes.subarray(length - tail), size, name)
  return frames && {...describePack(name, size, frames), ...(ahead > 0 && {end: bytes})}
}

/** Objects in packs that are read by byte range, located by the packs' own tables. */
export class RangedReader implements Objects {
  readonly packs = new Map<string, KnownPack>()
  readonly #read: ReadPack
  readonly #check: CheckFrame | undefined
  #locations = new LocationTable()
  readonly #ends = new Map<string, Uint8Array>()
  readonly #cache = new Map<string, Uint8Array>()
  readonly #buffers = new BufferPool(RANGE_BYTES, ArrayBuffer)
  #cachedBytes = 0

  constructor(read: ReadPack, check?: CheckFrame) {
    this.#check = check
    this.#read = read
  }

  readonly locate = (id: ObjectId): Location | undefined => this.#locations.get(id)

  /** An object that is in several packs is read from the one that was added first, unless `prefer` is set. */
  add({pack, frames, end}: Table, prefer = false): void {
    if (end) this.#ends.set(pack.name, end)
    this.packs.set(pack.name, pack)
    for (const frame of frames) this.#locations.add(pack.name, frame, prefer)
  }

  clear(): void {
    this.packs.clear()
    this.#ends.clear()
    this.#locations = new LocationTable()
  }

  find(ids: readonly ObjectId[]): Promise<Array<StoredEntry | undefined>> {
    return Promise.resolve(ids.map(this.locate).map((location) => location && describeLocation(location)))
  }

  /** The entries of a pack that is gone are left out. */
  async *readFrames(ids: Iterable<ObjectId>): AsyncGenerator<FrameRead> {
    const byPack = new Map<string, FrameRequest[]>()
    for (const request of frameRequests(ids, this.locate)) {
      const frame = this.#cache.get(cacheKey(request)) ?? (await this.#fromEnd(request))
      if (frame) yield {frame, entries: request.entries, whole: request.whole}
      else if (!byPack.get(request.pack)?.push(request)) byPack.set(request.pack, [request])
    }
    const ranges = [...byPack.values()].flatMap((requests) => coalesce(requests.sort((a, b) => a.offset - b.offset)))
    const download = async ({offset, length, parts}: (typeof ranges)[number]) => {
      const into = length > SHORT_RANGE_BYTES ? this.#buffers.take() : new Uint8Array(length)
      return {offset, parts, into, bytes: await this.#read(parts[0]!.pack, {offset, length, into})}
    }
    for await (const {offset, parts, into, bytes} of mapAhead(ranges, RANGES_AHEAD, download)) {
      for (const part of bytes ? parts : []) {
        const read = bytes!.subarray(part.offset - offset, part.offset - offset + part.length)
        const pack = this.packs.get(part.pack)
        const frame = pack && this.#check ? await this.#check(pack, part.offset, read) : read
        this.#cacheFrame(part, frame)
        yield {frame, entries: part.entries, whole: part.whole}
      }
      this.#buffers.release(into)
    }
  }

  #fromEnd({pack: name, offset, length}: FrameRequest): Promise<Uint8Array> | Uint8Array | undefined {
    const [pack, end] = [this.packs.get(name), this.#ends.get(name)]
    const start = pack && end ? offset - (pack.size - end.length) : -1
    if (start < 0) return undefined
    const frame = end!.subarray(start, start + length)
    return this.#check?.(pack!, offset, frame) ?? frame
  }

  #cacheFrame(request: FrameRequest, frame: Uint8Array): void {
    if (request.whole || this.#cache.has(cacheKey(request))) return
    this.#cache.set(cacheKey(request), new Uint8Array(frame))
    this.#cachedBytes += frame.length
    for (const [key, oldest] of this.#cache) {
      if (this.#cachedBytes <= CACHE_BYTES) return
      this.#cache.delete(key)
      this.#cachedBytes -= oldest.length
    }
  }
}

const cacheKey = ({pack, offset}: FrameRequest): string => `${pack}:${offset}`

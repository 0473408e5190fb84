// The path by which file content enters a repository, and the blocks in which it is read.
import {chunkSizes} from '../../compute/chunking.js'
import {sha256} from '../../compute/hash.js'
import type {Link} from '../../format/id.js'
import {ChunkListWriter} from '../../format/objects/chunk-list.js'
import {MAX_CHUNK} from '../../format/objects/chunker.js'
import {type Hashed, hashObject, writeChunks, writeObjects} from '../../objects/write-objects.js'
import {BufferPool, copyBytes} from '../../platform/buffer-pool.js'
import type {Meter} from '../../platform/control.js'
import {Pipeline} from '../../platform/pipeline.js'
import type {ObjectSink} from '../../repository/objects.js'
import {forbids, type Secrecy, type Withholding} from '../credentials/withheld.js'
import type {Stamp, StampedFile} from '../stamp.js'
import type {ThreadPool} from '../threads/pool.js'

/** The unit of reading. A smaller file is read by a thread, together with others; a larger one is streamed. */
export const BLOCK_BYTES = 2 * 1024 * 1024
/** Keeps one job of tiny files to a few milliseconds. */
const FILES_PER_JOB = 256

/** Splits files into runs that each fit in a block, and so make one job. A larger file is alone. */
export function* groupForJobs<T extends Stamp>(files: readonly T[]): Generator<T[]> {
  let group: T[] = []
  let bytes = 0
  for (const file of files) {
    if (group.length === FILES_PER_JOB || (group.length > 0 && bytes + file.size >= BLOCK_BYTES)) {
      yield group
      group = []
      bytes = 0
    }
    group.push(file)
    bytes += file.size
  }
  if (group.length > 0) yield group
}

/** Fills the buffer unless the stream ends first, and returns how much it read. */
type Fill = (buffer: Uint8Array) => Promise<number>

/**
 * Moves file content into a sink. Threads read and hash ahead, but the sink is fed in the order of the calls, and
 * every hash is taken from the very bytes that are stored. Results arrive by callback, at the latest during `drain`.
 */
export class Intake {
  readonly #sink: ObjectSink
  readonly #threads: ThreadPool
  readonly #meter: Meter
  readonly #slots = new BufferPool(BLOCK_BYTES)
  readonly #pipeline: Pipeline

  constructor(sink: ObjectSink, threads: ThreadPool, meter: Meter) {
    this.#sink = sink
    this.#threads = threads
    this.#meter = meter
    this.#pipeline = new Pipeline(() => threads.depth)
  }

  /** Adds files that together are smaller than a block. One that has changed, or may not be stored, gets no link. */
  async addFiles(
    files: readonly StampedFile[],
    withholding: Withholding,
    onRead: (index: number, link: Link | undefined, secrecy: Secrecy | undefined) => void,
  ): Promise<void> {
    const slot = this.#slots.take()
    await this.#pipeline.add(this.#threads.run('readFiles', slot, files, withholding.signingSeeds), async (results) => {
      const objects: Hashed[] = []
      let end = 0
      results.forEach((read, i) => {
        const bytes = slot.subarray(end, (end += files[i]!.size))
        const kept = forbids(read?.secrecy, withholding) ? undefined : read
        if (kept) objects.push({id: kept.id, size: kept.size, chunks: kept.chunks, bytes})
        onRead(i, kept, read?.secrecy)
      })
      await writeObjects(this.#sink, objects, 'content')
      this.#slots.release(slot)
      await this.#meter.advance(end)
    })
  }

  /** Adds one file of any size. The bytes after a block's last chunk boundary are carried into the next block. */
  async addStream(fill: Fill, onRead: (link: Link) => void): Promise<void> {
    let read = await this.#readBlock(new Uint8Array(), fill)
    if (read.length <= MAX_CHUNK) {
      const object = hashObject(read.slice())
      this.#slots.release(read)
      await writeObjects(this.#sink, [object], 'content')
      onRead(object)
      return
    }

    const digest = this.#threads.digest()
    const list = new ChunkListWriter()
    let size = 0
    for (;;) {
      const final = read.length < BLOCK_BYTES
      const sizes = chunkSizes(read, final)
      const block = read.subarray(
        0,
        sizes.reduce((sum, size) => sum + size, 0),
      )
      const next = final ? undefined : this.#readBlock(read.subarray(block.length), fill)
      // The next block is read while earlier ones are stored. Its failure surfaces in its turn.
      next?.catch(() => undefined)
      size += block.length
      const hashing = Promise.all([digest.update(block), this.#threads.run('hashChunks', block, sizes)])
      await this.#pipeline.add(hashing, async ([, chunks]) => {
        await writeChunks(this.#sink, list, block, chunks, 'content')
        this.#slots.release(block)
        await this.#meter.advance(block.length)
      })
      if (!next) break
      read = await next
    }
    await this.#pipeline.add(digest.finish(), async (id) => {
      if ((await this.#sink.missing([id])).has(id)) await this.#sink.add(id, list.finish(sha256, id), 'lists')
      onRead({id, size})
    })
  }

  drain(): Promise<void> {
    return this.#pipeline.drain()
  }

  /** Fills a slot with `carried`, and then from the stream. */
  async #readBlock(carried: Uint8Array, fill: Fill): Promise<Uint8Array> {
    const slot = this.#slots.take()
    copyBytes(carried, slot)
    return slot.subarray(0, carried.length + (await fill(slot.subarray(carried.length))))
  }
}

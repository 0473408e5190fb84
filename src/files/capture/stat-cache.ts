// The stat cache saves a push from reading unchanged files. It is encoded as its version, a hash of the signing keys that
// were searched for, its number of rows, and then blocks of rows. Each block is deflated, and preceded by its length.
import {promisify} from 'node:util'
import {constants, deflateRaw, inflateRawSync} from 'node:zlib'
import {sha256} from '../../compute/hash.js'
import {ID_BYTES, type ObjectId} from '../../format/id.js'
import type {RawPath} from '../../format/objects/tree.js'
import {batches} from '../../platform/pipeline.js'
import {isSameStamp, isSettled, type StampedFile} from '../stamp.js'

/** A row vouches that its file holds no secret, so this must rise whenever `secrecyOf` learns to find more. */
const VERSION = 6
const COUNT_AT = 9
const HEADER_BYTES = COUNT_AT + 4
const BLOCK_ROWS = 32_768
/** A row is the stamp, the id, how much of the path the row before shares, the length of the rest, and the rest. */
const ID_AT = 32
const SHARED_AT = ID_AT + ID_BYTES
const ROW_BYTES = SHARED_AT + 4

export interface HashedFile extends StampedFile {
  id: ObjectId
}

/** Whether a scan meets `a` before `b`: as `<`, except that a directory's contents follow it at once. */
const precedes = (a: RawPath, b: RawPath): boolean => a.replaceAll('/', '\0') < b.replaceAll('/', '\0')

/** The ids that the files under one root had when they were last read. Rows are read in step with the scan. */
export class StatCache {
  readonly size: number
  /** The blocks that the scan has not reached, and the one that it is in. */
  #ahead: Buffer
  #bytes = Buffer.alloc(0)
  /** The first row that the scan has not passed, and its path. */
  #at = 0
  #path: RawPath = ''

  constructor(saved: Uint8Array | undefined, seeds: readonly string[] = []) {
    const empty = header(0, seeds)
    const applies = saved && empty.subarray(0, COUNT_AT).equals(saved.subarray(0, COUNT_AT))
    const bytes = applies ? Buffer.from(saved.buffer, saved.byteOffset, saved.length) : empty
    this.size = bytes.readUInt32LE(COUNT_AT)
    this.#ahead = bytes.subarray(HEADER_BYTES)
    this.#moveTo(0)
  }

  /** The file's id, if its stamp is unchanged. A file that is asked for out of a scan's order is not found. */
  idOf(file: StampedFile): ObjectId | undefined {
    const {path} = file
    while (this.#at < this.#bytes.length && this.#path !== path && precedes(this.#path, path)) {
      this.#moveTo(this.#endOf(this.#at))
    }
    const [bytes, at] = [this.#bytes, this.#at]
    if (at >= bytes.length || this.#path !== path) return undefined
    this.#moveTo(this.#endOf(at))
    const field = (index: number): number => bytes.readDoubleLE(at + 8 * index)
    const same = isSameStamp(file, {size: field(0), mtime: field(1), ctime: field(2), ino: field(3)})
    return same ? bytes.toString('hex', at + ID_AT, at + SHARED_AT) : undefined
  }

  #endOf(at: number): number {
    return at + ROW_BYTES + this.#bytes.readUInt16LE(at + SHARED_AT + 2)
  }

  #moveTo(at: number): void {
    this.#at = at
    if (at < this.#bytes.length) {
      const shared = this.#bytes.readUInt16LE(at + SHARED_AT)
      this.#path = this.#path.slice(0, shared) + this.#bytes.toString('latin1', at + ROW_BYTES, this.#endOf(at))
    } else if (this.#ahead.length > 0) {
      const end = 4 + this.#ahead.readUInt32LE()
      this.#bytes = inflateRawSync(this.#ahead.subarray(4, end), {chunkSize: 4 * end + 64})
      this.#ahead = this.#ahead.subarray(end)
      this.#moveTo(0)
    }
  }

  /** Encodes a cache. It leaves out the files that could have changed unseen since reading began at `readAt`. */
  static async encode(files: HashedFile[], readAt: number, seeds: readonly string[] = []): Promise<Uint8Array> {
    const settled = files.filter((file) => isSettled(file, readAt))
    const parts = [header(settled.length, seeds)]
    for (const block of batches(settled, BLOCK_ROWS)) {
      const rows = encodeRows(block)
      // One large piece of output lets this finish on Node's own threads, while the caller does other work.
      const packed = await promisify(deflateRaw)(rows, {level: constants.Z_BEST_SPEED, chunkSize: rows.length + 1024})
      const length = Buffer.alloc(4)
      length.writeUInt32LE(packed.length)
      parts.push(length, packed)
    }
    return Buffer.concat(parts)
  }
}

function header(rows: number, seeds: readonly string[]): Buffer {
  const bytes = Buffer.alloc(HEADER_BYTES, VERSION)
  bytes.write(sha256(Buffer.from(seeds.join())), 1, COUNT_AT - 1, 'hex')
  bytes.writeUInt32LE(rows, COUNT_AT)
  return bytes
}

function encodeRows(files: readonly HashedFile[]): Buffer {
  const bytes = Buffer.allocUnsafeSlow(files.reduce((sum, {path}) => sum + ROW_BYTES + path.length, 0))
  let at = 0
  let previous = ''
  for (const {size, mtime, ctime, ino, id, path} of files) {
    let shared = 0
    while (shared < path.length && path.charCodeAt(shared) === previous.charCodeAt(shared)) shared++
    for (const field of [size, mtime, ctime, ino]) at = bytes.writeDoubleLE(field, at)
    at += bytes.write(id, at, 'hex')
    at = bytes.writeUInt16LE(path.length - shared, bytes.writeUInt16LE(shared, at))
    at += bytes.write(path.slice(shared), at, 'latin1')
    previous = path
  }
  return bytes.subarray(0, at)
}

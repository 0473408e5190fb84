import {ID_BYTES, type ObjectId} from '../format/id.js'
import type {RawPath} from '../format/tree.js'
import {isSameStamp, isSettled, type Stamp} from './stamp.js'

const VERSION = 1
/** A row is the stamp, the id, how much of the path the row before shares, the length of the rest, and the rest. */
const ID_AT = 32
const SHARED_AT = ID_AT + ID_BYTES
const ROW_BYTES = SHARED_AT + 4

type Known = Stamp & {path: RawPath; id: ObjectId}

/** The ids that the files under one root had when they were last read. */
export class StatCache {
  readonly #bytes: Buffer
  readonly #rows = new Map<RawPath, number>()

  constructor(saved: Uint8Array = new Uint8Array()) {
    const bytes = Buffer.from(saved.buffer, saved.byteOffset, saved[0] === VERSION ? saved.length : 0)
    this.#bytes = bytes
    const path = Buffer.alloc(2 * 0xffff)
    for (let at = 1; at < bytes.length;) {
      const shared = bytes.readUInt16LE(at + SHARED_AT)
      const end = at + ROW_BYTES + bytes.readUInt16LE(at + SHARED_AT + 2)
      this.#rows.set(path.toString('latin1', 0, shared + bytes.copy(path, shared, at + ROW_BYTES, end)), at)
      at = end
    }
  }

  get size(): number {
    return this.#rows.size
  }

  idOf(file: Stamp & {path: RawPath}): ObjectId | undefined {
    const at = this.#rows.get(file.path)
    if (at === undefined) return undefined
    const field = (index: number): number => this.#bytes.readDoubleLE(at + 8 * index)
    const same = isSameStamp(file, {size: field(0), mtime: field(1), ctime: field(2), ino: field(3)})
    return same ? this.#bytes.toString('hex', at + ID_AT, at + SHARED_AT) : undefined
  }

  /** Leaves out the files that could have changed unseen since reading began at `readAt`. */
  static encode(files: readonly Known[], readAt: number): Uint8Array {
    const settled = files.filter((file) => isSettled(file, readAt))
    const bytes = Buffer.allocUnsafeSlow(settled.reduce((sum, {path}) => sum + ROW_BYTES + path.length, 1))
    let at = bytes.writeUInt8(VERSION)
    let previous = ''
    for (const {size, mtime, ctime, ino, id, path} of settled) {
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
}

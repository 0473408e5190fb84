import {createHash, type Hash} from 'node:crypto'
import {constants, fstatSync, readSync} from 'node:fs'
import type {ObjectId} from '../format/id.js'
import type {RawPath} from '../format/tree.js'
import {hasErrno, readFully, withFile} from '../repository/disk.js'
import {type Hashed, hashObject} from '../repository/write-objects.js'
import {onDisk} from '../repository/paths.js'
import {isSameStamp, type Stamp, stampOf} from './stamp.js'

/** Without O_NONBLOCK, opening a file that has just become a FIFO would hang. */
export const READ_FLAGS = constants.O_RDONLY | constants.O_NONBLOCK
/** What opening or reading gives when a file has been removed, or replaced by something else. */
export const VANISHED = ['ENOENT', 'ENOTDIR', 'EISDIR', 'ELOOP', 'ENXIO', 'ESPIPE']

/** Small enough to stay in the processor's cache between reading and hashing. */
const HASH_BLOCK = 256 * 1024
let block: Uint8Array | undefined

/**
 * Reads files end to end into `buffer`, which needs one spare byte, and hashes them. A file that no longer matches
 * its stamp gives undefined.
 */
export function readFiles(
  buffer: Uint8Array,
  files: ReadonlyArray<Stamp & {path: RawPath}>,
): Array<Omit<Hashed, 'bytes'> | undefined> {
  let start = 0
  return files.map((file) => {
    const room = buffer.subarray(start, (start += file.size) + 1)
    if (!readUnchanged(file, room)) return undefined
    const {id, size, chunks} = hashObject(room.subarray(0, file.size))
    return {id, size, chunks}
  })
}

function readUnchanged(file: Stamp & {path: RawPath}, room: Uint8Array): boolean {
  try {
    return withFile(onDisk(file.path), READ_FLAGS, (fd) => {
      let length = readSync(fd, room, 0, room.length, 0)
      if (length < file.size) length += readFully(fd, room.subarray(length), length).length
      return length === file.size && isSameStamp(stampOf(fstatSync(fd)), file)
    })
  } catch (error) {
    if (hasErrno(error, ...VANISHED)) return false
    throw error
  }
}

export function hashFiles(files: ReadonlyArray<{path: RawPath; size: number}>): ObjectId[] {
  // The extra byte makes a file that has grown hash differently.
  return files.map(({path, size}) => feed(createHash('sha256'), path, 0, size + 1).digest('hex'))
}

function feed(hash: Hash, path: RawPath, start: number, end: number): Hash {
  const buffer = (block ??= new Uint8Array(HASH_BLOCK))
  withFile(onDisk(path), READ_FLAGS, (fd) => {
    for (let position = start; position < end; position += HASH_BLOCK) {
      hash.update(readFully(fd, buffer.subarray(0, end - position), position))
    }
  })
  return hash
}

/** The digests under way on this thread. */
const digests = new Map<number, Hash>()

function digestOf(key: number): Hash {
  if (!digests.has(key)) digests.set(key, createHash('sha256'))
  return digests.get(key)!
}

export function digestBytes(key: number, bytes: Uint8Array): void {
  digestOf(key).update(bytes)
}

export function digestFile(key: number, path: RawPath, start: number, end: number): void {
  feed(digestOf(key), path, start, end)
}

export function finishDigest(key: number): ObjectId {
  const hash = digestOf(key)
  digests.delete(key)
  return hash.digest('hex')
}

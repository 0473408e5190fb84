// File operations that complete short reads and writes, survive a crash, and keep a file's owner under sudo.
import {
  closeSync,
  existsSync,
  fsyncSync,
  lchownSync,
  mkdirSync,
  openSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
  writeSync,
} from 'node:fs'
import {type FileHandle, open} from 'node:fs/promises'
import {dirname} from 'node:path'
import {hasCode, toSfaError} from '../base/error.js'
import {whenFreeSync} from './system/busy-files.js'
import {DIRECTORY_SYNC} from './system/file-system.js'
import {enforcePrivateMode} from './system/privacy.js'

const ROOT = 0
const STICKY = 0o1000

/** Runs `use` on an open file. Errors name the file. */
export function withFile<T>(path: string | Buffer, flags: string | number, use: (fd: number) => T, mode = 0o666): T {
  return withOpened(path, () => openSync(path, flags, mode), use)
}

/** As `withFile`, for a file of sfa's own, which another process may be replacing or deleting just now. */
export function withOwnFile<T>(path: string, flags: string, use: (fd: number) => T): T {
  return withOpened(path, () => whenFreeSync(() => openSync(path, flags)), use)
}

function withOpened<T>(path: string | Buffer, open: () => number, use: (fd: number) => T): T {
  try {
    const fd = open()
    try {
      return use(fd)
    } finally {
      closeSync(fd)
    }
  } catch (error) {
    throw toSfaError(error, path.toString())
  }
}

/** Fills `buffer` unless the file ends first, and returns the part that was filled. */
export function readFully(fd: number, buffer: Uint8Array, position: number): Uint8Array {
  let filled = 0
  while (filled < buffer.length) {
    const count = readSync(fd, buffer, filled, buffer.length - filled, position + filled)
    if (count === 0) return buffer.subarray(0, filled)
    filled += count
  }
  return buffer
}

/** As `readFully`, without blocking. */
export async function fillFrom(handle: FileHandle, buffer: Uint8Array, position: number): Promise<Uint8Array> {
  let filled = 0
  while (filled < buffer.length) {
    const {bytesRead} = await handle.read(buffer, filled, buffer.length - filled, position + filled)
    if (bytesRead === 0) return buffer.subarray(0, filled)
    filled += bytesRead
  }
  return buffer
}

export function writeFully(fd: number, bytes: Uint8Array, position: number): void {
  for (let written = 0; written < bytes.length;) {
    written += writeSync(fd, bytes, written, bytes.length - written, position + written)
  }
}

export function syncDirectory(path: string): void {
  try {
    withFile(path, DIRECTORY_SYNC.flags, fsyncSync)
  } catch (error) {
    if (!hasErrno(error, ...DIRECTORY_SYNC.notOffered)) throw error
  }
}

/** As `syncDirectory`, without keeping the event loop waiting. */
export async function syncDirectoryInBackground(path: string): Promise<void> {
  try {
    const directory = await open(path, DIRECTORY_SYNC.flags)
    await directory.sync().finally(() => directory.close())
  } catch (error) {
    if (!hasErrno(error, ...DIRECTORY_SYNC.notOffered)) throw error
  }
}

/** Removes a file of sfa's own, if it is there. */
export const removeFile = (path: string): void => whenFreeSync(() => rmSync(path, {force: true}))

/** Removes a directory of sfa's own with all that is in it, if it is there. */
export const removeTree = (path: string | Buffer): void =>
  whenFreeSync(() => rmSync(path, {recursive: true, force: true}))

/**
 * Gives a file or directory that root has just created to the user who owns `sibling`, or else the directory that it is
 * in. Without this, one command under sudo locks that user out. For anyone but root it does nothing.
 */
export function keepOwner(path: string, sibling?: string): void {
  if (process.geteuid?.() !== ROOT) return
  const owner = [sibling, dirname(path)]
    .map((model) => (model === undefined ? undefined : statSync(model, {throwIfNoEntry: false})))
    // A sticky directory, such as /tmp, is everyone's.
    .find((stats) => stats && stats.uid !== ROOT && !(stats.mode & STICKY))
  try {
    if (owner) lchownSync(path, owner.uid, owner.gid)
  } catch (error) {
    // NFS and user namespaces may deny root this right, and some filesystems have no owners.
    if (!hasErrno(error, 'EPERM', 'EINVAL', 'ENOTSUP', 'ENOSYS')) throw error
  }
}

/**
 * Replaces `path` atomically and durably, and keeps its owner. The caller must hold a lock that keeps other writers of
 * `path` away.
 */
export function replaceFile(path: string, parts: Iterable<Uint8Array>): void {
  const temporary = `${path}.tmp`
  // What a killed writer left may belong to another user.
  removeFile(temporary)
  writeDurably(temporary, parts, 0o666, () => {
    keepOwner(temporary, path)
    whenFreeSync(() => renameSync(temporary, path))
  })
}

/** Writes and syncs a new temporary file, lets `place` give it its name in the same directory, and syncs that. */
export function writeDurably(temporary: string, parts: Iterable<Uint8Array>, mode: number, place: () => void): void {
  const fill = (fd: number): void => {
    enforcePrivateMode(temporary, mode)
    for (const part of parts) writeFileSync(fd, part)
    fsyncSync(fd)
  }
  try {
    withFile(temporary, 'wx', fill, mode)
    place()
  } finally {
    removeFile(temporary)
  }
  syncDirectory(dirname(temporary))
}

/** Whether `error` is one of these system errors, as Node throws it or as `toSfaError` wraps it. */
export function hasErrno(error: unknown, ...codes: string[]): boolean {
  return hasCode(error, ...codes) || codes.includes(String(toSfaError(error).details.errno))
}

/** The result of `read`, or undefined if the file that it needs does not exist. */
export function ifPresent<T>(read: () => T): T | undefined {
  try {
    return read()
  } catch (error) {
    if (hasErrno(error, 'ENOENT', 'ENOTDIR')) return undefined
    throw error
  }
}

/**
 * Creates a directory and its missing parents, and returns the new ones, outermost first. `mode` is for the last only.
 * Node's own recursive form loops for ever where a parent exists but refuses children, as under /proc.
 */
export function makeDirectories(
  path: string,
  mode = 0o777,
  encode: (path: string) => string | Buffer = String,
): string[] {
  if (existsSync(encode(path))) return []
  const made = dirname(path) === path ? [] : makeDirectories(dirname(path), undefined, encode)
  try {
    mkdirSync(encode(path), mode)
    return [...made, path]
  } catch (error) {
    if (hasErrno(error, 'EEXIST') && existsSync(encode(path))) return made
    throw error
  }
}

/** Creates a directory of sfa's own as `makeDirectories` does. The new ones are durable, and keep their parent's owner. */
export function makeDurableDirectories(path: string, mode = 0o777): void {
  for (const made of makeDirectories(path, mode)) {
    if (made === path) enforcePrivateMode(made, mode)
    keepOwner(made)
    syncDirectory(dirname(made))
  }
}

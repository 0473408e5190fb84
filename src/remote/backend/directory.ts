import {fstatSync, readdirSync, statSync} from 'node:fs'
import {link, open, rename, rm} from 'node:fs/promises'
import {dirname, join} from 'node:path'
import {SfaError, toSfaError} from '../../base/error.js'
import {randomHex, sha256} from '../../compute/hash.js'
import {fillFrom, hasErrno, ifPresent, syncDirectory, withFile} from '../../platform/disk.js'
import {FileLock} from '../../platform/lock.js'
import {tooLarge} from '../../platform/network/http-client.js'
import {whenFree, whenFreeSync} from '../../platform/system/busy-files.js'
import {type Backend, type FileRange, type Guarantees, type ListedFile, type StoredFile, UNFINISHED} from './backend.js'
import {makeSharedDirectories, PRIVATE_FILE, share} from './permissions.js'

/** A directory, which may be on NFS. It needs hard links and file locks. */
export class DirectoryBackend implements Backend {
  readonly location: string
  readonly #lockTimeout: number | undefined

  /** `lockTimeout` is how many milliseconds another process may hold a lock. A swap needs it for one read and one rename. */
  constructor(path: string, lockTimeout?: number) {
    this.location = path
    this.#lockTimeout = lockTimeout
    if (ifPresent(() => statSync(path))?.isDirectory() === false) {
      throw new SfaError('usage', `${path} is not a directory, so it cannot be a remote`)
    }
  }

  async read(key: string, limit: number): Promise<StoredFile | undefined> {
    const bytes = await this.readRange(key, {offset: 0, length: limit + 1})
    if (bytes && bytes.length > limit) throw tooLarge(join(this.location, key))
    return bytes && {bytes, tag: sha256(bytes)}
  }

  async readRange(key: string, {offset, length, into, onRevision}: FileRange): Promise<Uint8Array | undefined> {
    const path = join(this.location, key)
    try {
      const handle = await whenFree(() => open(path, 'r'))
      try {
        const {size, mtimeMs} = await handle.stat()
        onRevision?.(String(mtimeMs))
        const present = Math.max(0, Math.min(length, size - offset))
        const buffer = into && into.length >= present ? into.subarray(0, present) : Buffer.allocUnsafe(present)
        return await fillFrom(handle, buffer, offset)
      } finally {
        await handle.close()
      }
    } catch (error) {
      if (hasErrno(error, 'ENOENT')) return undefined
      // NFS says so of a file that another machine replaced or removed while it was open here.
      if (hasErrno(error, 'ESTALE')) throw new SfaError('unavailable', `${path} changed while it was being read`)
      throw toSfaError(error, path)
    }
  }

  async write(key: string, bytes: Uint8Array): Promise<void> {
    await this.#publish(key, bytes, (temporary, path) => whenFree(() => rename(temporary, path)).then(() => true))
  }

  swap(key: string, expected: string | undefined, bytes: Uint8Array, signal?: AbortSignal): Promise<boolean> {
    return this.#publish(key, bytes, async (temporary, path) => {
      if (expected === undefined) return create(temporary, path)
      const lock = await this.#lock(key, signal)
      return lock.releaseAfter(async () => {
        if ((await this.read(key, Number.MAX_SAFE_INTEGER))?.tag !== expected) return false
        await whenFree(() => rename(temporary, path))
        return true
      })
    })
  }

  list(prefix: string, after = ''): Promise<{files: ListedFile[]; more: boolean}> {
    const files: ListedFile[] = []
    const visit = (directory: string): void => {
      for (const name of ifPresent(() => readdirSync(join(this.location, directory))) ?? []) {
        const key = directory + name
        const stats = key.startsWith(prefix) && ifPresent(() => whenFreeSync(() => statSync(join(this.location, key))))
        if (stats && stats.isDirectory()) visit(`${key}/`)
        else if (stats && key > after) files.push({key, size: stats.size, modified: stats.mtimeMs})
      }
    }
    return Promise.resolve().then(() => {
      visit(prefix.slice(0, prefix.lastIndexOf('/') + 1))
      return {files: files.sort((a, b) => (a.key < b.key ? -1 : 1)), more: false}
    })
  }

  async remove(keys: readonly string[]): Promise<void> {
    const paths = keys.map((key) => join(this.location, key))
    for (const path of paths) await whenFree(() => rm(path, {force: true}))
    for (const directory of new Set(paths.map((path) => dirname(path)))) ifPresent(() => syncDirectory(directory))
  }

  /** Links and locks are conditional on every filesystem that has them. Nothing checks what a disk or NFS stores. */
  probe(): Promise<Guarantees> {
    return Promise.resolve({verifiesUploads: false})
  }

  /** A file server gives a new file its own time. */
  async clockOffset(): Promise<number | undefined> {
    const path = join(this.location, UNFINISHED, randomHex(16))
    try {
      return withFile(path, 'wx', (fd) => fstatSync(fd).mtimeMs - Date.now(), PRIVATE_FILE)
    } catch (error) {
      if (hasErrno(error, 'ENOENT', 'EACCES', 'EPERM', 'EROFS', 'ENOSPC', 'EDQUOT')) return undefined
      throw error
    } finally {
      await rm(path, {force: true}).catch(() => undefined)
    }
  }

  close(): Promise<void> {
    return Promise.resolve()
  }

  /** Writes and syncs a temporary file, lets `place` give it its name, and makes that name durable. */
  async #publish(
    key: string,
    bytes: Uint8Array,
    place: (temporary: string, path: string) => Promise<boolean>,
  ): Promise<boolean> {
    const path = join(this.location, key)
    const temporary = join(this.location, UNFINISHED, randomHex(16))
    try {
      makeSharedDirectories(this.location, dirname(temporary))
      const remote = makeSharedDirectories(this.location, dirname(path))
      const handle = await open(temporary, 'wx', PRIVATE_FILE)
      try {
        share(handle.fd, remote)
        await handle.writeFile(bytes)
        await handle.datasync()
      } finally {
        await handle.close()
      }
      const placed = await place(temporary, path)
      syncDirectory(dirname(path))
      return placed
    } catch (error) {
      throw toSfaError(error, path)
    } finally {
      await rm(temporary, {force: true}).catch(() => undefined)
    }
  }

  /** Keys share 256 lock files, which are never removed. */
  #lock(key: string, signal: AbortSignal | undefined): Promise<FileLock> {
    const path = join(this.location, 'locks', sha256(Buffer.from(key)).slice(0, 2))
    const remote = makeSharedDirectories(this.location, dirname(path))
    try {
      withFile(path, 'wx', (fd) => share(fd, remote))
    } catch (error) {
      if (!hasErrno(error, 'EEXIST')) throw error
    }
    return FileLock.acquire(path, signal, false, this.#lockTimeout)
  }
}

async function create(temporary: string, path: string): Promise<boolean> {
  try {
    await whenFree(() => link(temporary, path))
    return true
  } catch (error) {
    if (hasErrno(error, 'EEXIST')) return false
    throw error
  }
}

import {existsSync, mkdirSync, statfsSync, type Stats, statSync, writeFileSync} from 'node:fs'
import {createRequire} from 'node:module'
import {constants} from 'node:os'
import {dirname, join} from 'node:path'
import {crc32} from 'node:zlib'
import type * as Lmdb from 'lmdb'
import {hasCode, SfaError} from '../../base/error.js'
import {ifPresent, keepOwner} from '../../platform/disk.js'
import {FileLock} from '../../platform/lock.js'
import {mappedFiles} from '../../platform/system/mapped-files.js'
import type {Position} from '../disk/journal.js'
import {mayWrite} from '../disk/write-access.js'
import {isIndexIntact} from './check-in-child.js'
import {LmdbWriteLock, releaseLmdbWriteLock} from './lmdb-write-lock.js'
import {MappingBudget} from './mapping-budget.js'
import {abandonedMarkers, OpenMarker, removeMarker} from './open-markers.js'
import type {Overlay, Row, Table} from './table.js'
import {readWatermark, type Watermark, writeWatermark} from './watermark.js'

const FILES = ['data.mdb', 'lock.mdb'] as const
const READ_ONLY = 0x20000
const MAX_READERS = 1022
/** LMDB's header and a 64-byte slot for each reader. */
const LOCK_FILE_BYTES = 192 + 64 * MAX_READERS
/** Address space only, and LMDB grows it. Starting large spares most stores any remapping. */
const MAP_BYTES = 1024 * 1024 * 1024

/** A change copies the pages from the tree's root to its row: at most five, of 4 KiB. */
const PATH_BYTES = 5 * 4096
/** What LMDB adds to a row, with the checksum. */
const ROW_OVERHEAD_BYTES = 16

export function damagedIndex(cause?: unknown): SfaError {
  const hint = 'Nothing is lost, and sfa rebuilds it by itself. Run the command again.'
  return new SfaError('corrupt', "The store's index is damaged", {hint, cause})
}

/**
 * The LMDB behind the index. LMDB notices no changed byte, so every value carries a checksum.
 * Opening, closing and writing need the store lock: without it, processes race in LMDB's own set-up.
 */
export class Database implements Table {
  readonly budget = new MappingBudget(() => dataStats(this.#directory)?.size ?? 0)
  readonly #directory: string
  readonly #dataFile: string
  readonly #inode: number
  #lmdb: Lmdb.RootDatabase<Buffer, Buffer>
  readonly #writeLock: LmdbWriteLock
  /** Whether LMDB gave this process a reader's slot. See `claimReaderSlot`. */
  #hasSlot: boolean
  /** Why it could not be opened again. It then counts as damaged, so that its users go on with the journal. */
  #failure: SfaError | undefined
  readonly #marker: OpenMarker | undefined
  #inTransaction = false
  /** What the transaction under way has changed. */
  #changed = {rows: 0, bytes: 0}

  /** A `watched` process needs no open marker, because its parent sees how it ends. */
  private constructor(directory: string, watched = false) {
    this.#directory = directory
    const [dataFile, lockFile] = lmdbFiles(directory)
    this.#dataFile = dataFile
    const missing = [dataFile, lockFile].filter((path) => !existsSync(path))
    // LMDB maps this file without allocating it, which on a full disk is a SIGBUS.
    const lockBytes = ifPresent(() => statSync(lockFile))?.size ?? 0
    if (lockBytes < LOCK_FILE_BYTES) writeFileSync(lockFile, new Uint8Array(LOCK_FILE_BYTES))
    this.#writeLock = new LmdbWriteLock(dataFile)
    this.#marker = watched ? undefined : new OpenMarker(directory)
    try {
      for (const path of missing) keepOwner(path)
      this.#writeLock.acquire()
      this.#lmdb = translatingErrors(() => openLmdb(dirname(dataFile)))
      this.#hasSlot = translatingErrors(() => claimReaderSlot(this.#lmdb))
    } catch (error) {
      this.#marker?.end()
      this.#writeLock.close()
      throw error
    }
    this.#inode = statSync(dataFile).ino
  }

  /**
   * Returns undefined if the database is missing, unfinished, truncated or damaged. Reading a damaged page is a SIGBUS, so
   * one that anything but sfa has touched, or that a process has died with, is checked first.
   */
  static open(directory: string): Database | undefined {
    const [watermark, stats] = [Database.watermark(directory), dataStats(directory)]
    if (watermark?.size === undefined || !stats || stats.size < watermark.size) return undefined
    if (![...lmdbFiles(directory), watermarkPath(directory)].every(mayWrite)) return undefined
    const abandoned = abandonedMarkers(directory)
    if (abandoned.length > 0 || ![watermark.changed, watermark.checked].includes(stats.ctimeMs)) {
      if (Database.fault(directory)) return undefined
      writeWatermark(watermarkPath(directory), {...watermark, checked: stats.ctimeMs})
      abandoned.forEach(removeMarker)
    }
    try {
      return new Database(directory)
    } catch (error) {
      if (hasCode(error, 'corrupt', 'io') && Database.fault(directory)) return undefined
      throw error
    }
  }

  /** Checks the database whatever its times say, and discards a damaged one. One that was never finished is no fault. */
  static fault(directory: string): SfaError | undefined {
    const [expected, size] = [Database.watermark(directory)?.size, dataStats(directory)?.size ?? 0]
    if (expected === undefined || (size >= expected && isIndexIntact(directory, size))) return undefined
    Database.discard(directory)
    return damagedIndex()
  }

  /** Marks the database as unfinished, so that readers do without it and the next writer rebuilds it. */
  static discard(directory: string, flush = false): void {
    const {position, isBehind} = Database.watermark(directory) ?? {}
    if (position) writeWatermark(watermarkPath(directory), {position, isBehind}, flush)
  }

  /** Tells readers that a snapshot lacks commits, until the next successful write. */
  static markBehind(directory: string): void {
    const watermark = Database.watermark(directory)
    if (watermark) writeWatermark(watermarkPath(directory), {...watermark, isBehind: true})
  }

  /** Reads every row, in order and by its key. This may crash the process. */
  static scan(directory: string): void {
    const database = new Database(directory, true)
    const expected = database.rowCount
    let [count, previous] = [0, Buffer.alloc(0)]
    database.#read(() => {
      for (const key of database.#lmdb.getKeys()) {
        if (++count > expected || previous.compare(key) >= 0 || !database.get(key)) throw damagedIndex()
        previous = Buffer.from(key)
      }
    })
    if (count !== expected) throw damagedIndex()
  }

  /** Creates an empty database. Processes that have the old one open keep a valid view of it until their next lock. */
  static create(directory: string): Database {
    Database.discard(directory, true)
    if (mkdirSync(directory, {recursive: true})) keepOwner(directory, join(dirname(directory), 'format'))
    mappedFiles.replace(directory, FILES)
    abandonedMarkers(directory).forEach(removeMarker)
    return new Database(directory)
  }

  /** The watermark is kept outside LMDB, so that it can be trusted when LMDB cannot. */
  static watermark(directory: string): Watermark | undefined {
    return readWatermark(watermarkPath(directory))
  }

  /** Whether another process has created the database anew since this one opened it. */
  get isReplaced(): boolean {
    return lmdbFiles(this.#directory)[0] !== this.#dataFile || dataStats(this.#directory)?.ino !== this.#inode
  }

  /** Whether the file is as sfa left it. Only then is it written to: a check does not read LMDB's list of free pages. */
  get isUntouched(): boolean {
    return Database.watermark(this.#directory)?.changed === dataStats(this.#directory)?.ctimeMs
  }

  get rowCount(): number {
    return (this.#read(() => this.#lmdb.getStats()) as {entryCount: number}).entryCount
  }

  /** Makes other processes' commits visible. */
  refresh(): void {
    if (!this.#failure) this.#lmdb.resetReadTxn()
  }

  /** Frees the mapped pages, by closing LMDB and opening it again. Needs the store lock, and no transaction under way. */
  unmap(): void {
    if (this.#failure || this.isReplaced) return
    this.#writeLock.acquire()
    // With no write pending, the library has closed before `close` returns.
    void this.#lmdb.close()
    try {
      this.#lmdb = openLmdb(dirname(this.#dataFile))
      this.#hasSlot = claimReaderSlot(this.#lmdb)
    } catch (error) {
      this.#failure = damagedIndex(error)
    }
    this.budget.renew()
  }

  /**
   * Runs `change` in a synced transaction, which brings the database to `position`. Where `change` yields, what it has done
   * is committed, so that the memory of the changed pages is freed, and it goes on in another. Meanwhile the database counts
   * as unfinished, so that it is rebuilt if the write meets damage: a check would not find what only writes read.
   */
  write(position: Position, change: Iterator<void>): void {
    const before = Database.watermark(this.#directory)
    Database.discard(this.#directory)
    const commitStep = (): boolean | undefined => {
      this.#changed = {rows: 0, bytes: 0}
      return this.#transact(() => {
        const {done} = change.next()
        this.#requireRoom()
        return done
      })
    }
    try {
      while (!commitStep()) this.unmap()
    } catch (error) {
      if (before && hasCode(error, 'no-space')) writeWatermark(watermarkPath(this.#directory), before)
      throw error
    }
    this.#markFinished(position)
  }

  /** As `write`, on LMDB's own thread. Returns false if that has failed or cannot be done, and `write` must be tried. */
  async writeInBackground(position: Position, changes: Overlay): Promise<boolean> {
    // Without a slot, this process's reads would wait for the write.
    if (!this.#hasSlot || this.#failure) return false
    try {
      const rows: Array<[Buffer, Buffer | undefined]> = []
      this.#changed = {rows: 0, bytes: 0}
      changes.writeTo({
        put: (key, value) => rows.push([key, this.#toStored(key, value)]),
        remove: (key) => (this.#changed.rows++, rows.push([key, undefined])),
      })
      this.#requireRoom()
      Database.discard(this.#directory)
      releaseLmdbWriteLock()
      const lock = await FileLock.acquire(this.#dataFile)
      const written = this.#lmdb.batch(() => {
        for (const [key, value] of rows) void (value ? this.#lmdb.put(key, value) : this.#lmdb.remove(key))
      })
      await written.finally(() => lock.release())
      this.refresh()
      this.#markFinished(position)
      return true
    } catch (error) {
      // The library gives the cause in a promise of its own, which would count as unhandled.
      ;(error as {commitError?: Promise<never>}).commitError?.catch(() => undefined)
      return false
    }
  }

  get(key: Buffer): Buffer | undefined {
    const stored = this.#read(() => this.#lmdb.getBinaryFast(key))
    return stored && checkedValue(key, stored)
  }

  put(key: Buffer, value: Buffer): void {
    this.#lmdb.putSync(key, this.#toStored(key, value))
  }

  remove(key: Buffer): void {
    if (this.#lmdb.removeSync(key)) this.#changed.rows++
  }

  range(start: Buffer, end: Buffer, limit: number): Row[] {
    return this.#read(() =>
      Array.from(this.#lmdb.getRange({start, end, limit}), ({key, value}): Row => [key, checkedValue(key, value)]),
    )
  }

  async close(): Promise<void> {
    this.#writeLock.close()
    const closed = this.#lmdb.close()
    this.#marker?.end()
    await closed
    mappedFiles.tidy(this.#directory)
  }

  /** Adds the checksum to a value, and counts its row as changed. */
  #toStored(key: Buffer, value: Buffer): Buffer {
    const stored = Buffer.allocUnsafe(value.length + 4)
    stored.set(value)
    stored.writeUInt32LE(checksumOf(key, value), value.length)
    this.#changed.rows++
    this.#changed.bytes += key.length + value.length + ROW_OVERHEAD_BYTES
    return stored
  }

  #markFinished(position: Position): void {
    const {size, ctimeMs: changed} = dataStats(this.#directory)!
    writeWatermark(watermarkPath(this.#directory), {position, size, changed})
  }

  /** LMDB prints a line of its own to stderr when a write fails, so a commit that may not fit is not tried. */
  #requireRoom(): void {
    const {blocks, bfree, bavail, bsize} = statfsSync(this.#directory)
    const free = (process.geteuid?.() === 0 ? bfree : bavail) * bsize
    const copied = Math.min(this.#changed.rows * PATH_BYTES, dataStats(this.#directory)!.size)
    // Pages are at least half full, and the list of free pages is rewritten too.
    const needed = copied + 2 * this.#changed.bytes + PATH_BYTES
    if (blocks > 0 && free < needed) throw new SfaError('no-space', "There is no room for the store's index")
  }

  /** Without a reader's slot, reads run in a write transaction, which writes nothing if it changes nothing. */
  #read<T>(read: () => T): T {
    if (this.#failure) throw this.#failure
    return translatingErrors(this.#hasSlot || this.#inTransaction ? read : () => this.#transact(read))
  }

  #transact<T>(work: () => T): T {
    this.#writeLock.acquire()
    this.#inTransaction = true
    try {
      return this.#lmdb.transactionSync(work)
    } finally {
      this.#inTransaction = false
    }
  }
}

interface Library extends Pick<typeof Lmdb, 'open'> {
  nativeAddon: {Txn: new (environment: unknown, flags: number) => {abort(): void}}
}

/** The package's CommonJS build is one file, and loads a third faster. */
const library = (): Library => createRequire(import.meta.url)('lmdb') as Library

function openLmdb(path: string): Lmdb.RootDatabase<Buffer, Buffer> {
  return library().open<Buffer, Buffer>({
    path,
    noSubdir: false,
    encoding: 'binary',
    keyEncoding: 'binary',
    overlappingSync: false,
    maxReaders: MAX_READERS,
    mapSize: MAP_BYTES,
  })
}

/**
 * LMDB knows its readers by process id, and refuses one whose id is taken in another PID namespace, for as long as that
 * process lives. The library's own reads would retry for ten seconds and then fail, so its native part is asked.
 */
function claimReaderSlot(lmdb: object): boolean {
  try {
    new (library().nativeAddon.Txn)((lmdb as {env: unknown}).env, READ_ONLY).abort()
    return true
  } catch (error) {
    if ((error as {code?: unknown}).code !== constants.errno.EAGAIN) throw error
    return false
  }
}

/** zlib takes an empty buffer for a request to start again, and forgets the key. */
const checksumOf = (key: Buffer, value: Buffer): number => (value.length > 0 ? crc32(value, crc32(key)) : crc32(key))

function checkedValue(key: Buffer, stored: Buffer): Buffer {
  const length = stored.length - 4
  const value = stored.subarray(0, Math.max(0, length))
  if (length < 0 || stored.readUInt32LE(length) !== checksumOf(key, value)) throw damagedIndex()
  return value
}

/** Turns LMDB's errors into sfa's. They have numbers for codes: the system's are positive, its own negative. */
function translatingErrors<T>(call: () => T): T {
  try {
    return call()
  } catch (error) {
    const {code, message} = error as {code?: unknown; message: string}
    if (typeof code !== 'number') throw error
    if (code < 0) throw damagedIndex(error)
    throw new SfaError('io', `The store's index could not be read: ${message}`, {cause: error})
  }
}

/** The paths of LMDB's own files in an index's directory. */
export function lmdbFiles(directory: string): [data: string, lock: string] {
  const current = mappedFiles.current(directory)
  return [join(current, FILES[0]), join(current, FILES[1])]
}

const watermarkPath = (directory: string): string => join(directory, 'witness')
const dataStats = (directory: string): Stats | undefined => ifPresent(() => statSync(lmdbFiles(directory)[0]))

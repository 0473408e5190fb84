import {fdatasyncSync, fstatSync, ftruncateSync, statSync} from 'node:fs'
import {open} from 'node:fs/promises'
import {join} from 'node:path'
import {SfaError} from '../../base/error.js'
import {sha256} from '../../compute/hash.js'
import {
  damagedJournal,
  decodeHeader,
  decodeLine,
  encodeLine,
  type JournalHeader,
  type JournalRecord,
  LINE_END_BYTES,
  NEWLINE,
  statedChecksum,
} from '../../format/storage/journal.js'
import {ifPresent, readFully, replaceFile, syncDirectory, withOwnFile, writeFully} from '../../platform/disk.js'
import {whenFreeSync} from '../../platform/system/busy-files.js'

/** Where a repair leaves the journal that it replaced. */
export const DAMAGED_JOURNAL = 'journal.damaged'
const MAX_HEADER_BYTES = 1024
const READ_BYTES = 1024 * 1024

/** The end of a line in one generation of the journal. */
export interface Position {
  generation: number
  offset: number
  checksum: string
}

/** The store's journal file. It is opened anew for every use, since gc replaces it. */
export class Journal {
  readonly path: string
  readonly #root: string

  constructor(root: string) {
    this.#root = root
    this.path = join(root, 'journal')
  }

  /** The file's inode, size and ctime, which change whenever its content does. */
  stamp(): string {
    const stats = ifPresent(() => whenFreeSync(() => statSync(this.path)))
    if (!stats) throw damagedJournal('it is missing')
    return `${stats.ino} ${stats.size} ${stats.ctimeMs}`
  }

  header(): JournalHeader {
    return decodeHeader(sha256, this.#firstLine())
  }

  /** The position before the first record. */
  start(): Position {
    const line = this.#firstLine()
    return {generation: decodeHeader(sha256, line).generation, offset: line.length, checksum: statedChecksum(line)}
  }

  size(): number {
    return statSync(this.path).size
  }

  /** Whether it has no record. */
  isUnused(): boolean {
    return this.#firstLine().length === this.size()
  }

  /** Whether the journal has everything that it had at `position`. */
  contains(position: Position): boolean {
    const {generation} = this.start()
    if (position.generation < generation) return true
    const end = withOwnFile(this.path, 'r', (fd) =>
      readFully(fd, new Uint8Array(LINE_END_BYTES), position.offset - LINE_END_BYTES),
    )
    return position.generation === generation && end.at(-1) === NEWLINE && statedChecksum(end) === position.checksum
  }

  requireContains(position: Position): void {
    if (this.contains(position)) return
    throw new SfaError('corrupt', "The store's journal has lost records that its index has seen", {
      hint: `\`sfa repair\` rewrites the journal from the index. To go on without those records instead, delete ${join(this.#root, 'index')}.`,
    })
  }

  /** Visits the complete records after `from`, up to the offset `until` if given, and returns where they end. */
  read(from: Position, visit: (record: JournalRecord) => void, until?: number): Position {
    return withOwnFile(this.path, 'r', (fd) => {
      const size = fstatSync(fd).size
      let position = from
      for (const line of lines(fd, from.offset, Math.min(until ?? size, size))) {
        const offset = position.offset + line.length
        const record = decodeLine(sha256, position.checksum, line, offset === size)
        if (!record) break
        visit(record)
        position = {generation: from.generation, offset, checksum: statedChecksum(line)}
      }
      if (until !== undefined && position.offset !== until) throw damagedJournal('its last record is incomplete')
      return position
    })
  }

  /** Cuts off an incomplete record, and makes durable whatever a crashed writer had not. */
  recover(end: Position): void {
    withOwnFile(this.path, 'r+', (fd) => {
      ftruncateSync(fd, end.offset)
      fdatasyncSync(fd)
    })
    syncDirectory(this.#root)
  }

  append(end: Position, record: JournalRecord): Position {
    const {bytes, checksum} = encodeLine(sha256, end.checksum, record)
    withOwnFile(this.path, 'r+', (fd) => {
      try {
        writeFully(fd, bytes, end.offset)
        fdatasyncSync(fd)
      } catch (error) {
        // The caller reports a failure, so the record must not take effect later.
        ftruncateSync(fd, end.offset)
        throw error
      }
    })
    return {generation: end.generation, offset: end.offset + bytes.length, checksum}
  }

  /** As `append`, without keeping the event loop waiting. */
  async appendInBackground(end: Position, record: JournalRecord): Promise<Position> {
    const {bytes, checksum} = encodeLine(sha256, end.checksum, record)
    const file = await open(this.path, 'r+')
    try {
      writeFully(file.fd, bytes, end.offset)
      await file.datasync()
    } catch (error) {
      await file.truncate(end.offset)
      throw error
    } finally {
      await file.close()
    }
    return {generation: end.generation, offset: end.offset + bytes.length, checksum}
  }

  replace(header: JournalHeader, records: Iterable<JournalRecord>): Position {
    const end = {generation: header.generation, offset: 0, checksum: ''}
    const encode = (value: JournalHeader | JournalRecord): Uint8Array => {
      const {bytes, checksum} = encodeLine(sha256, end.checksum, value)
      end.offset += bytes.length
      end.checksum = checksum
      return bytes
    }
    function* encodeAll(): Generator<Uint8Array> {
      yield encode(header)
      for (const record of records) yield encode(record)
    }
    replaceFile(this.path, encodeAll())
    return end
  }

  #firstLine(): Uint8Array {
    const start = withOwnFile(this.path, 'r', (fd) => readFully(fd, new Uint8Array(MAX_HEADER_BYTES), 0))
    return start.subarray(0, start.indexOf(NEWLINE) + 1)
  }
}

function* lines(fd: number, start: number, end: number): Generator<Uint8Array> {
  let parts: Uint8Array[] = []
  for (let offset = start; offset < end; offset += READ_BYTES) {
    let block = readFully(fd, Buffer.allocUnsafe(Math.min(READ_BYTES, end - offset)), offset)
    for (let newline; (newline = block.indexOf(NEWLINE)) >= 0; block = block.subarray(newline + 1)) {
      yield Buffer.concat([...parts, block.subarray(0, newline + 1)])
      parts = []
    }
    if (block.length > 0) parts.push(block)
  }
  if (parts.length > 0) yield Buffer.concat(parts)
}

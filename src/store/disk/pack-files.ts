import {fstatSync, readdirSync, renameSync, statSync, utimesSync} from 'node:fs'
import {join} from 'node:path'
import {corrupt, ifPossible} from '../../base/error.js'
import {sha256} from '../../compute/hash.js'
import type {ObjectId} from '../../format/id.js'
import {type ChunkList, decodeChunkList} from '../../format/objects/chunk-list.js'
import {FRAME_HEADER_BYTES} from '../../format/storage/frame.js'
import {
  decodePackTable,
  PACK_FOOTER_BYTES,
  PACK_NAME_PATTERN,
  type PackFrame,
  packTableLength,
} from '../../format/storage/pack.js'
import type {Location} from '../../objects/locations.js'
import {ifPresent, readFully, removeFile, syncDirectory, withOwnFile} from '../../platform/disk.js'
import {whenFreeSync} from '../../platform/system/busy-files.js'
import {FILE_TIMES_PER_SECOND as TICKS} from '../../platform/system/file-system.js'

const SUFFIX = '.pack'

/** The fraction of a second that the modification time of an intact pack ends in. */
const markOf = (name: string): number => 1 + (parseInt(name.slice(0, 8), 16) % (TICKS - 2))

/** A directory of packs: the store's own, or a writer's scratch directory. */
export class PackFiles {
  readonly directory: string

  constructor(directory: string) {
    this.directory = directory
  }

  path(name: string): string {
    return join(this.directory, name + SUFFIX)
  }

  list(): string[] {
    const files = readdirSync(this.directory).filter((file) => file.endsWith(SUFFIX))
    return files.map((file) => file.slice(0, -SUFFIX.length)).filter((name) => PACK_NAME_PATTERN.test(name))
  }

  size(name: string): number | undefined {
    return ifPresent(() => statSync(this.path(name)))?.size
  }

  /**
   * Marks a pack as intact, by a modification time that ends in a fraction taken from its name. Whatever writes to the
   * file, or copies it without its time, removes the mark. `stat` then notices that at no extra cost.
   */
  markIntact(name: string): void {
    const time = String(Math.floor(Date.now() / 1000) - 1 + (markOf(name) + 0.5) / TICKS)
    // Only a file's owner may. Without the mark, the pack is only verified more often.
    ifPossible(() => utimesSync(this.path(name), time, time))
  }

  /** Undefined if the pack is gone. */
  stat(name: string): {size: number; isMarked: boolean} | undefined {
    const stats = ifPresent(() => statSync(this.path(name), {bigint: true}))
    if (!stats) return undefined
    const fraction = Number((stats.mtimeNs / BigInt(1e9 / TICKS)) % BigInt(TICKS))
    return {size: Number(stats.size), isMarked: fraction === markOf(name)}
  }

  /** Returns less than `buffer` holds if the pack is truncated, and undefined if it is gone. */
  read(name: string, offset: number, buffer: Uint8Array): Uint8Array | undefined {
    return ifPresent(() => withOwnFile(this.path(name), 'r', (fd) => readFully(fd, buffer, offset)))
  }

  table(name: string): PackFrame[] {
    const frames = ifPresent(() =>
      withOwnFile(this.path(name), 'r', (fd) => {
        const {size} = fstatSync(fd)
        const tail = (length: number): Uint8Array => readFully(fd, new Uint8Array(length), Math.max(0, size - length))
        return decodePackTable(sha256, tail(packTableLength(tail(PACK_FOOTER_BYTES), size, name)), size, name)
      }),
    )
    if (!frames) throw corrupt(`Pack ${name} is missing`)
    return frames
  }

  /** Chunk lists are never compressed, so that the index can read one in the middle of a transaction. */
  chunkList(id: ObjectId, {pack, frameOffset, offset, length}: Location): ChunkList {
    const bytes = this.read(pack, frameOffset + FRAME_HEADER_BYTES + offset, new Uint8Array(length))
    return decodeChunkList(sha256, id, bytes ?? new Uint8Array())
  }

  /** Moves synced packs in, durably. */
  adopt(from: PackFiles, packs: ReadonlyArray<{name: string}>): void {
    this.moveIn(from, packs)
    if (packs.length > 0) syncDirectory(this.directory)
  }

  /** As `adopt`, but the caller syncs the directory. */
  moveIn(from: PackFiles, packs: ReadonlyArray<{name: string}>): void {
    for (const {name} of packs) {
      from.markIntact(name)
      whenFreeSync(() => renameSync(from.path(name), this.path(name)))
    }
  }

  remove(names: readonly string[]): void {
    for (const name of names) removeFile(this.path(name))
    if (names.length > 0) syncDirectory(this.directory)
  }
}

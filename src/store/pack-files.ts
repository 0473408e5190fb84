import {fstatSync, readdirSync, renameSync, rmSync, statSync} from 'node:fs'
import {join} from 'node:path'
import {type ChunkList, decodeChunkList} from '../format/chunk-list.js'
import {corrupt} from '../format/error.js'
import {FRAME_HEADER_BYTES} from '../format/frame.js'
import type {ObjectId} from '../format/id.js'
import {decodePackTable, PACK_FOOTER_BYTES, PACK_NAME_PATTERN, type PackFrame, packTableLength} from '../format/pack.js'
import {ifPresent, readFully, syncDirectory, withFile} from '../repository/disk.js'
import {sha256} from '../repository/hash.js'
import type {Location} from '../repository/locations.js'

const SUFFIX = '.pack'

/** A directory of packs: the store's own, or a run's scratch. */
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

  /** Returns less than `buffer` holds if the pack is truncated, and undefined if it is gone. */
  read(name: string, offset: number, buffer: Uint8Array): Uint8Array | undefined {
    return ifPresent(() => withFile(this.path(name), 'r', (fd) => readFully(fd, buffer, offset)))
  }

  table(name: string): PackFrame[] {
    const frames = ifPresent(() =>
      withFile(this.path(name), 'r', (fd) => {
        const {size} = fstatSync(fd)
        const tail = (length: number): Uint8Array => readFully(fd, new Uint8Array(length), Math.max(0, size - length))
        return decodePackTable(sha256, tail(packTableLength(tail(PACK_FOOTER_BYTES), size, name)), size, name)
      }),
    )
    if (!frames) throw corrupt(`Pack ${name} is missing`)
    return frames
  }

  /** Lists are never compressed, so that the index can read one in the middle of a transaction. */
  chunkList(id: ObjectId, {pack, frameOffset, offset, length}: Location): ChunkList {
    const bytes = this.read(pack, frameOffset + FRAME_HEADER_BYTES + offset, new Uint8Array(length))
    return decodeChunkList(sha256, id, bytes ?? new Uint8Array())
  }

  /** Moves synced packs in, durably. */
  adopt(from: PackFiles, names: readonly string[]): void {
    for (const name of names) renameSync(from.path(name), this.path(name))
    if (names.length > 0) syncDirectory(this.directory)
  }

  remove(names: readonly string[]): void {
    for (const name of names) rmSync(this.path(name), {force: true})
    if (names.length > 0) syncDirectory(this.directory)
  }
}

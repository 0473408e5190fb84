// A pack is an immutable file of frames, followed by a table of their entries. See "Packs" in docs/format.md.
import {unsupported} from '../../base/error.js'
import {ByteReader, ByteWriter} from '../bytes.js'
import {type Hash, ID_BYTES, type ObjectId} from '../id.js'
import {MAX_CHUNK} from '../objects/chunker.js'
import {FRAME_HEADER_BYTES, MAX_FRAME_CONTENT, MAX_WIDE_CONTENT} from './frame.js'

const MAGIC = 'sfap'
export const PACK_HEADER = new ByteWriter().header(MAGIC).finish()
export const PACK_FOOTER_BYTES = 4 + ID_BYTES
export const PACK_NAME_BYTES = 16
export const PACK_NAME_PATTERN = /^[0-9a-f]{32}$/

/** How an entry holds its object: as the bytes themselves, or as a list of chunks. */
export const STORAGE_TYPES = ['bytes', 'chunks'] as const
export type StorageType = (typeof STORAGE_TYPES)[number]

export interface PackEntry {
  id: ObjectId
  type: StorageType
  /** Where the entry lies in its frame's content. */
  offset: number
  length: number
}

export interface PackFrame {
  /** Where the frame lies in its pack, header included. */
  offset: number
  length: number
  /** The length of its content. */
  size: number
  entries: PackEntry[]
}

/** A chunk list may be longer than other frames, but is then alone in its own. */
const isWide = ({size, entries}: Pick<PackFrame, 'size' | 'entries'>): boolean =>
  size > MAX_FRAME_CONTENT && entries.length > 1

/** Everything that follows a pack's frames: the table, its length and its checksum. */
export function encodePackTable(hash: Hash, frames: readonly PackFrame[]): Uint8Array {
  const writer = new ByteWriter().header(MAGIC, frames.some(isWide) ? 2 : 1)
  for (const {length, entries} of frames) {
    writer.varint(length).varint(entries.length)
    for (const entry of entries) writer.u8(STORAGE_TYPES.indexOf(entry.type)).varint(entry.length).hex(entry.id)
  }
  const checksum = hash(writer.u32(writer.finish().length).finish())
  return writer.hex(checksum).finish()
}

/** How many bytes at the end of a pack `decodePackTable` needs, given its last PACK_FOOTER_BYTES. */
export function packTableLength(footer: Uint8Array, packSize: number, name: string): number {
  const reader = new ByteReader(footer, `Pack ${name}`)
  const length = reader.u32() + PACK_FOOTER_BYTES
  if (length > packSize - PACK_HEADER.length) throw reader.invalid('its table does not fit in it')
  return length
}

export function decodePackTable(hash: Hash, tail: Uint8Array, packSize: number, name: string): PackFrame[] {
  const reader = new ByteReader(tail.subarray(0, -PACK_FOOTER_BYTES), `Pack ${name}`)
  const checksum = new ByteReader(tail.subarray(-ID_BYTES), `Pack ${name}`).hex(ID_BYTES)
  if (checksum !== hash(tail.subarray(0, -ID_BYTES))) throw reader.invalid("its table's checksum does not match")
  const version = reader.header(MAGIC, 2)

  const frames: PackFrame[] = []
  let offset = PACK_HEADER.length
  while (reader.remaining > 0) {
    const frame: PackFrame = {offset, length: reader.varint(), size: 0, entries: []}
    for (let count = reader.varint(); count > 0; count--) {
      const entry = readEntry(reader, frame.size)
      frame.entries.push(entry)
      frame.size += entry.length
    }
    checkFrame(reader, frame, version)
    frames.push(frame)
    offset += frame.length
  }
  if (offset + tail.length !== packSize) throw reader.invalid('its frames do not fill it')
  return frames
}

function readEntry(reader: ByteReader, offset: number): PackEntry {
  const typeNumber = reader.u8()
  const type = STORAGE_TYPES[typeNumber]
  if (type === undefined) throw unsupported(`Pack entry type ${typeNumber}`)
  const length = reader.varint()
  if (type === 'bytes' && length > MAX_CHUNK) throw reader.invalid('an entry has an absurd size')
  return {id: reader.hex(ID_BYTES), type, offset, length}
}

function checkFrame(reader: ByteReader, {length, size, entries}: PackFrame, version: number): void {
  const payload = length - FRAME_HEADER_BYTES
  if (entries.length === 0 || payload < 0 || payload > size) throw reader.invalid('a frame has an absurd size')
  if (payload !== size && entries.some(({type}) => type === 'chunks')) throw reader.invalid('a chunk list is not raw')
  if (isWide({size, entries}) && (version < 2 || size > MAX_WIDE_CONTENT || payload > MAX_FRAME_CONTENT))
    throw reader.invalid('a frame is too large')
}

// A frame is some pack entries that are compressed together, after a header of checksum, codec and size.
import {ifPossible, unsupported} from '../../base/error.js'
import {ByteReader, ByteWriter} from '../bytes.js'

export const FRAME_HEADER_BYTES = 9
/** The most content that a compressed frame may hold, which bounds what hostile input can make a reader allocate. */
export const MAX_FRAME_CONTENT = 1024 * 1024
/** The same for a wide frame, which belongs to format 2. Its payload is still no longer than another frame's. */
export const MAX_WIDE_CONTENT = 8 * MAX_FRAME_CONTENT

const CHECKSUM_BYTES = 4
const CODECS = ['raw', 'zstd', 'wide'] as const
type Codec = (typeof CODECS)[number]

type Crc32 = (bytes: Uint8Array) => number
/** Must fail, rather than grow, if the result is larger than `size`. */
export type Decompress = (bytes: Uint8Array, size: number) => Uint8Array

/** Fills in the header of `frame`, whose payload is already in place. `size` is that of the content. */
export function writeFrameHeader(crc32: Crc32, frame: Uint8Array, codec: Codec, size: number): void {
  frame.set(new ByteWriter().u8(CODECS.indexOf(codec)).u32(size).finish(), CHECKSUM_BYTES)
  frame.set(new ByteWriter().u32(crc32(frame.subarray(CHECKSUM_BYTES))).finish())
}

/** Tests the frame's CRC, so that it can be moved without being opened. Readers verify its entries' ids instead. */
export function isFrameIntact(crc32: Crc32, frame: Uint8Array): boolean {
  if (frame.length < FRAME_HEADER_BYTES) return false
  return new ByteReader(frame, 'A frame').u32() === crc32(frame.subarray(CHECKSUM_BYTES))
}

export const isRawFrame = (frame: Uint8Array): boolean => frame[CHECKSUM_BYTES] === 0

export const isWideFrame = (frame: Uint8Array): boolean => CODECS[frame[CHECKSUM_BYTES]!] === 'wide'

/** The content of a frame: its entries, end to end. */
export function openFrame(crc32: Crc32, decompress: Decompress, frame: Uint8Array): Uint8Array {
  const reader = new ByteReader(frame, 'A frame')
  reader.u32()
  const codecNumber = reader.u8()
  const size = reader.u32()
  const payload = reader.bytes(reader.remaining)
  const codec = CODECS[codecNumber]
  if (codec === 'raw') return payload
  if (codec === undefined) {
    throw isFrameIntact(crc32, frame) ? unsupported(`Compression method ${codecNumber}`) : reader.invalid('bad header')
  }
  if (size > (codec === 'wide' ? MAX_WIDE_CONTENT : MAX_FRAME_CONTENT) || declaredSize(payload) !== size)
    throw reader.invalid('it has an absurd size')
  // Decoders disagree on their errors, and Node's own takes a truncated payload for a shorter one.
  const content = ifPossible(() => decompress(payload, size))
  if (content?.length === size) return content
  throw reader.invalid('it does not decompress')
}

/** Frame_Content_Size of RFC 8878, section 3.1.1.1. Decoders allocate by it, so it is checked first. */
function declaredSize(zstd: Uint8Array): number | undefined {
  const reader = new ByteReader(zstd, 'A frame')
  if (reader.u32() !== 0xfd2fb528) return undefined
  const descriptor = reader.u8()
  const singleSegment = (descriptor & 0x20) !== 0
  if ((descriptor & 3) !== 0) return undefined
  if (!singleSegment) reader.u8()
  const sizeFlag = descriptor >> 6
  if (sizeFlag === 0 && singleSegment) return reader.u8()
  if (sizeFlag === 1) return 256 + reader.u8() + 256 * reader.u8()
  return sizeFlag === 2 ? reader.u32() : undefined
}

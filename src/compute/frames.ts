import {crc32} from 'node:zlib'
import {corrupt} from '../base/error.js'
import {
  FRAME_HEADER_BYTES,
  isFrameIntact,
  isRawFrame,
  MAX_FRAME_CONTENT,
  openFrame,
  writeFrameHeader,
} from '../format/storage/frame.js'
import {copyBytes} from '../platform/buffer-pool.js'
import {discardResult, loadZstd, type Zstd} from './zstd.js'

/** Below this, compression saves less than loading the compressor costs. */
const MIN_COMPRESSED = 1024
/** A frame is stored raw unless compression saves a 32nd: raw frames are faster to read. */
const WORTHWHILE = 31 / 32
/** Level 5 takes half the time and stores up to an eighth more. The levels above gain little, and take far longer. */
const LOOK_ALIKE_LEVEL = 9
const SAMPLES = 16
const SAMPLE_BYTES = 2048

let lastWasIncompressible = false

/** Turns `frame`, content with room for a header before it, into a finished frame in place. Returns its new length. */
export async function encodeFrame(frame: Uint8Array, compress: boolean): Promise<number> {
  const content = frame.subarray(FRAME_HEADER_BYTES)
  return finish(frame, compress && content.length >= MIN_COMPRESSED ? shrink(await loadZstd(), content) : undefined)
}

/**
 * As `encodeFrame`, but slower and smaller, and the frame may be wide. It is to replace the only copy of its entries, so
 * it is decompressed once as a check.
 */
export async function encodeLookAlikes(frame: Uint8Array): Promise<number> {
  const content = frame.subarray(FRAME_HEADER_BYTES)
  const zstd = await loadZstd()
  const compressed = zstd.compress(content, LOOK_ALIKE_LEVEL)
  const again = zstd.decompress(compressed, content.length)
  if (Buffer.compare(again, content) !== 0) throw corrupt('A frame that was just compressed does not decompress')
  discardResult(again)
  return finish(frame, compressed.length < content.length * WORTHWHILE ? compressed : undefined)
}

/** Puts the header on `frame`, and `smaller`, if there is one, in the place of its content. */
function finish(frame: Uint8Array, smaller: Uint8Array | undefined): number {
  const content = frame.subarray(FRAME_HEADER_BYTES)
  const codec = content.length > MAX_FRAME_CONTENT ? 'wide' : 'zstd'
  if (smaller) copyBytes(smaller, content)
  const length = FRAME_HEADER_BYTES + (smaller ?? content).length
  if (smaller) discardResult(smaller)
  writeFrameHeader(crc32, frame.subarray(0, length), smaller ? codec : 'raw', content.length)
  return length
}

/** Compresses `content` if that is worthwhile. Incompressible frames come in runs, so after one a sample decides. */
function shrink(zstd: Zstd, content: Uint8Array): Uint8Array | undefined {
  const attempt = (bytes: Uint8Array): Uint8Array | undefined => {
    const compressed = zstd.compress(bytes)
    return compressed.length < bytes.length * WORTHWHILE ? compressed : undefined
  }
  const sampled = lastWasIncompressible && content.length > 8 * SAMPLES * SAMPLE_BYTES
  const smaller = sampled && !attempt(sample(content)) ? undefined : attempt(content)
  lastWasIncompressible = !smaller
  return smaller
}

function sample(content: Uint8Array): Uint8Array {
  const stride = Math.floor(content.length / SAMPLES)
  return Buffer.concat(Array.from({length: SAMPLES}, (_, i) => content.subarray(i * stride, i * stride + SAMPLE_BYTES)))
}

/** The content of a frame, unverified. That of a raw frame shares the frame's memory. */
export async function decodeFrame(frame: Uint8Array): Promise<Uint8Array> {
  if (isRawFrame(frame)) return frame.subarray(FRAME_HEADER_BYTES)
  return openFrame(crc32, (await loadZstd()).decompress, frame)
}

/** Frees what `decodeFrame` returned, of which no view may be in use. */
export function discardContent(frame: Uint8Array, content: Uint8Array): void {
  if (!isRawFrame(frame)) discardResult(content)
}

export const frameIsIntact = (frame: Uint8Array): boolean => isFrameIntact(crc32, frame)

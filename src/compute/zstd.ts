import {createRequire} from 'node:module'
import zlib from 'node:zlib'
import type * as ZstdWasm from '@foxglove/wasm-zstd'
import {type Decompress, MAX_FRAME_CONTENT} from '../format/storage/frame.js'
import {copyBytes, freeBuffer} from '../platform/buffer-pool.js'

/** Zstandard's own default. Level 1 is a third faster, and stores a tenth more. */
const LEVEL = 3
/** On machine code this level is 40% faster and stores 4% more. Text gains too little speed. */
const BINARY_LEVEL = 2
const SNIFFED_BYTES = 4096

/** Zstandard: Node's own where it has one, and otherwise a WebAssembly build. */
export interface Zstd {
  compress: (bytes: Uint8Array, level?: number) => Uint8Array
  decompress: Decompress
}

/** What node:zlib has from Node 22.15. */
interface NativeZstd {
  zstdCompressSync(bytes: Uint8Array, options: {chunkSize: number; params: Record<number, number>}): Uint8Array
  zstdDecompressSync(bytes: Uint8Array, options: {chunkSize: number; maxOutputLength: number}): Uint8Array
  constants: {ZSTD_c_compressionLevel: number}
}

let loading: Promise<Zstd> | undefined

export function loadZstd(): Promise<Zstd> {
  loading ??= 'zstdCompressSync' in zlib ? Promise.resolve(native(zlib as unknown as NativeZstd)) : webAssembly()
  return loading
}

/** The buffers that hold one result of zstd and nothing else. A small result may lie in Node's shared pool instead. */
const ownBuffers = new WeakSet<ArrayBufferLike>()

/**
 * Frees a result of zstd at once, if it has a buffer of its own. Left to V8's collector, they pile up by the hundred
 * megabytes, and each new one is fresh memory to be paged in.
 */
export function discardResult({buffer}: Uint8Array): void {
  if (ownBuffers.has(buffer)) freeBuffer(buffer as ArrayBuffer)
}

const levelFor = (bytes: Uint8Array): number => (bytes.subarray(0, SNIFFED_BYTES).includes(0) ? BINARY_LEVEL : LEVEL)

function native(node: NativeZstd): Zstd {
  /** Room for more than the result saves zlib from joining pieces. A buffer of just that size is shared with nothing. */
  const withRoom = (chunkSize: number, work: (chunkSize: number) => Uint8Array): Uint8Array => {
    const result = work(chunkSize)
    if (result.buffer.byteLength === chunkSize) ownBuffers.add(result.buffer)
    return result
  }
  return {
    compress: (bytes, level = levelFor(bytes)) =>
      withRoom(bytes.length + 1024, (chunkSize) =>
        node.zstdCompressSync(bytes, {chunkSize, params: {[node.constants.ZSTD_c_compressionLevel]: level}}),
      ),
    decompress: (bytes, size) =>
      withRoom(size + 64, (chunkSize) => node.zstdDecompressSync(bytes, {chunkSize, maxOutputLength: size + 1})),
  }
}

async function webAssembly(): Promise<Zstd> {
  const {isLoaded, compress, decompress} = createRequire(import.meta.url)('@foxglove/wasm-zstd') as typeof ZstdWasm
  // With an empty event loop, Node would go on to wait for the optimising compiler, which takes longer than most commands.
  const busy = setInterval(() => undefined, 1000)
  await isLoaded.finally(() => clearInterval(busy))
  // The library copies its input with `set`, which is slow from shared memory.
  const own = new Uint8Array(MAX_FRAME_CONTENT)
  const unshared = (bytes: Uint8Array): Uint8Array => {
    if (bytes.length > own.length) return bytes
    copyBytes(bytes, own)
    return own.subarray(0, bytes.length)
  }
  const noted = (result: Uint8Array): Uint8Array => {
    if (result.buffer.byteLength === result.length) ownBuffers.add(result.buffer)
    return result
  }
  return {
    compress: (bytes, level = levelFor(bytes)) => noted(compress(unshared(bytes), level)),
    decompress: (bytes, size) => noted(decompress(unshared(bytes), size)),
  }
}

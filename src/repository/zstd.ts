import zlib from 'node:zlib'
import type {Decompress} from '../format/frame.js'

/** Zstandard's own default. Level 1 is half as fast again, and stores a tenth more. */
const LEVEL = 3

export interface Zstd {
  compress: (bytes: Uint8Array) => Uint8Array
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

/** An output buffer larger than the result saves zlib from joining pieces. */
function native(node: NativeZstd): Zstd {
  const params = {[node.constants.ZSTD_c_compressionLevel]: LEVEL}
  return {
    compress: (bytes) => node.zstdCompressSync(bytes, {params, chunkSize: (bytes.length >> 1) + 1024}),
    decompress: (bytes, size) => node.zstdDecompressSync(bytes, {chunkSize: size + 64, maxOutputLength: size + 1}),
  }
}

async function webAssembly(): Promise<Zstd> {
  const {init, compress, decompress} = await import('@bokuweb/zstd-wasm')
  await init()
  return {compress: (bytes) => compress(bytes, LEVEL), decompress: (bytes) => decompress(bytes)}
}

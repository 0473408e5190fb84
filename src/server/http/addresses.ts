// Percent-encoding of raw bytes. A file's name need not be UTF-8, so the built-in functions would alter it.
import type {RawPath} from '../../format/objects/tree.js'

export const encodeRaw = (raw: RawPath): string =>
  raw.replace(/[^\w./@~-]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`)

export const decodeRaw = (encoded: string): RawPath =>
  encoded.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)))

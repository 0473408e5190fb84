// A preview is a bounded part of a file as text that is safe to show: without secrets or escape sequences.
import {SfaError} from '../base/error.js'
import {Redactor} from '../redaction/redactor.js'
import {type Match, searchLines} from './search.js'
import {isBinary, type PreviewSource, readWindow} from './window.js'

const DEFAULT_BYTES = 4 * 1024
const MAX_PREVIEW_BYTES = 32 * 1024
/** With more than this share of NULs and undecodable bytes, there is no text worth showing. */
const MAX_NOISE = 0.1

export interface WindowOptions {
  /** Where to start, in bytes. Default: 0. */
  offset?: number
  /** How much of the file to show. Default: 4 KiB. At most 32 KiB. */
  maxBytes?: number
  /** Shows the end of the file. */
  tail?: boolean
  /** Gives the lines that hold this text, exactly as it is written, in `matches`. */
  search?: string
  /** Redacted as well as the configured secrets. */
  secrets?: readonly string[]
}

export interface Preview {
  /** Without escape sequences or control characters, and with secrets redacted. Empty for a binary file, and in a search. */
  text: string
  /** The lines that a search found, redacted like `text`. */
  matches?: Match[]
  /** Whether the file goes on after this part. In a search, whether more lines match. */
  truncated: boolean
  /** Whether this part has NULs, or bytes that are not UTF-8. */
  binary: boolean
  /** Of the whole file. */
  size: number
  /** Where this part starts: as asked, or at the start of the character there. */
  offset: number
  /** Where the next part starts, or null at the end. */
  nextOffset: number | null
}

/** Previews or searches a file, stored or live. All file content that sfa shows as text comes through here, or through `readLines`. */
export async function previewOf(source: PreviewSource, options: WindowOptions = {}): Promise<Preview> {
  const {offset, maxBytes} = checkWindow(options)
  const redactor = new Redactor(options.secrets)
  const {size} = source
  const {search, tail} = options
  const asked = tail ? Math.max(0, size - maxBytes) : Math.min(offset, size)
  if (search !== undefined) {
    const found = await searchLines(source, redactor, {search, offset: asked, maxBytes})
    return {text: '', ...found, truncated: found.nextOffset !== null, size, offset: asked}
  }
  const {offset: start, bytes, text, excerpt} = await readWindow(source, asked, maxBytes, tail)
  const binary = isBinary(bytes)
  const truncated = start + bytes.length < size
  const shown = binary && isNoise(text) ? '' : redactor.clean(text, excerpt)
  return {text: shown, truncated, binary, size, offset: start, nextOffset: truncated ? start + bytes.length : null}
}

function checkWindow(options: WindowOptions): {offset: number; maxBytes: number} {
  const {offset = 0, maxBytes = DEFAULT_BYTES} = options
  if (options.tail && (options.offset ?? options.search) !== undefined)
    throw new SfaError('usage', 'A tail is the end of the file, so it takes neither an offset nor a search')
  if (!Number.isSafeInteger(offset) || offset < 0)
    throw new SfaError('usage', `An offset is a whole number of bytes, not ${offset}`)
  if (!Number.isSafeInteger(maxBytes) || maxBytes < 1)
    throw new SfaError('usage', `A preview shows at least one byte, not ${maxBytes}`)
  return {offset, maxBytes: Math.min(maxBytes, MAX_PREVIEW_BYTES)}
}

export const isNoise = (text: string): boolean => text.replace(/[^\0\ufffd]+/g, '').length > text.length * MAX_NOISE

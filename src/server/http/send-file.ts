// Sends what was opened in an artifact: one file's bytes or a range of them, or a directory as a tar.
import {createRequire} from 'node:module'
import type * as Mime from 'mime/lite'
import parseRange from 'range-parser'
import {tarOf} from '../../artifacts/read/export.js'
import {type Opened, requireFile} from '../../artifacts/read/listing.js'
import {SfaError} from '../../base/error.js'
import type {RawPath} from '../../format/objects/tree.js'
import {lastSegment, toRaw} from '../../platform/paths.js'
import {verifiedChunks} from '../../preview/chunks.js'
import {readRange} from '../../preview/read-range.js'
import {encodeRaw} from './addresses.js'
import type {HttpExchange} from './exchange.js'

const MIB = 1024 * 1024
const WINDOW_BYTES = 2 * MIB
/** What a download holds in memory: a window, and the frame that it is cut from. */
export const DOWNLOAD_BYTES = 3 * MIB
/** A tar holds a larger window, and its whole listing. */
const TAR_BYTES = 12 * MIB
const BYTES_PER_ENTRY = 500
const BINARY = 'application/octet-stream'
/** The types that a browser shows in a sandbox. */
const SHOWN = /^(text|image|video|audio)\/|(json|xml)$/
/** The usual table gives these to video and other formats, which no build means by them. */
const SOURCE_CODE = /\.([cm]?ts|rs|out)$/i
const {default: mime} = createRequire(import.meta.url)('mime/lite') as typeof Mime

/** The media type that a file's name suggests. */
export const typeOf = (name: RawPath): string =>
  SOURCE_CODE.test(name) ? 'text/plain' : (mime.getType(name) ?? BINARY)

const disposition = (kind: string, name: RawPath): string =>
  `${kind}; filename*=UTF-8''${encodeRaw(name).replaceAll('@', '%40')}`

/**
 * Each piece is verified before it is sent. With `inline` a browser shows the file, and runs its scripts, so the caller
 * must have sandboxed the reply.
 */
export async function sendFile(exchange: HttpExchange, opened: Opened, {inline = false} = {}): Promise<void> {
  const {request, response} = exchange
  requireFile(opened)
  const {objects, node, name} = opened
  const etag = `"${node.id}"`
  response.setHeader('etag', etag)
  if (!(listsTag(request.headers['if-match'], [etag]) ?? true)) {
    throw new SfaError('conflict', 'The file is not the one that If-Match names', {
      details: {status: 412},
      hint: 'Download it again from its start, or name a version, as in NAME@3.',
    })
  }
  if (listsTag(request.headers['if-none-match'], [etag, `W/${etag}`])) {
    response.writeHead(304).end()
    return
  }
  const range = rangeOf(exchange, node.size, etag)
  const [start, end] = range ? [range.start, range.end + 1] : [0, node.size]
  const type = inline ? typeOf(name) : BINARY
  const headers = {
    'content-type': type.startsWith('text/') ? `${type}; charset=utf-8` : type,
    'content-disposition': disposition(SHOWN.test(type) ? 'inline' : 'attachment', name),
    'content-length': end - start,
    'accept-ranges': 'bytes',
    ...(range && {'content-range': `bytes ${start}-${end - 1}/${node.size}`}),
  }
  await send(exchange, range ? 206 : 200, headers, async () => {
    await exchange.reserve(Math.min(node.size, DOWNLOAD_BYTES))
    const chunks = range ? await verifiedChunks(objects, node, exchange.repository.traits.isTrusted, exchange) : [node]
    return readRange(objects, chunks, start, end, WINDOW_BYTES)
  })
}

export function sendTar(exchange: HttpExchange, opened: Opened): Promise<void> {
  const {record, version} = opened.version
  const name = opened.path === '' ? `${toRaw(lastSegment(record.name))}-${version}` : opened.name
  const headers = {'content-type': 'application/x-tar', 'content-disposition': disposition('attachment', `${name}.tar`)}
  return send(exchange, 200, headers, async () => {
    await exchange.reserve(TAR_BYTES + BYTES_PER_ENTRY * (opened.path === '' ? record.files : 0))
    return (await tarOf(opened, {signal: exchange.signal, mtimes: true})).pieces
  })
}

/** The headers wait for the first piece, so that an early failure still gets its own status. */
async function send(
  exchange: HttpExchange,
  status: number,
  headers: Record<string, string | number>,
  open: () => Promise<AsyncIterable<Uint8Array>>,
): Promise<void> {
  const {request, response} = exchange
  for await (const bytes of request.method === 'HEAD' ? [] : await open()) {
    if (!response.headersSent) response.writeHead(status, headers)
    await exchange.write(bytes)
  }
  if (!response.headersSent) response.writeHead(status, headers)
  response.end()
}

/** Whether a list of ETags has one of `tags`, or is `*`. Undefined if there is no list. */
const listsTag = (header: string | undefined, tags: readonly string[]): boolean | undefined =>
  header?.split(',').some((each) => ['*', ...tags].includes(each.trim()))

/** The range to send. RFC 9110 lets anything but a single range of bytes be answered with the whole file. */
function rangeOf(
  {request: {headers}, response}: HttpExchange,
  size: number,
  etag: string,
): parseRange.Range | undefined {
  if (!/^bytes=/i.test(headers.range ?? '') || (headers['if-range'] ?? etag) !== etag) return undefined
  // More last bytes than the file has are the whole file, where range-parser would refuse.
  const asked = headers.range!.replace(
    /^bytes=-(\d+)$/i,
    (_, length: string) => `bytes=-${Math.min(Number(length), size)}`,
  )
  const ranges = parseRange(size, asked, {combine: true})
  if (ranges !== -1) return ranges !== -2 && ranges.length === 1 ? ranges[0] : undefined
  response.setHeader('content-range', `bytes */${size}`)
  throw new SfaError('usage', `The file has ${size} bytes, so that range is outside it`, {details: {status: 416}})
}

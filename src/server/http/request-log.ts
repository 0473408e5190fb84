import type {ErrorCode} from '../../base/error.js'
import {maskTokens} from '../../redaction/mask-tokens.js'
import {decodeRaw, encodeRaw} from './addresses.js'
import type {HttpExchange} from './exchange.js'
import type {Route} from './router.js'

const MAX_PATH_LENGTH = 1024
const WRITE_ID = /(?<=\/writes\/pack\/)[0-9a-f]{24,}/gi

/** One request, as the log has it. It holds no secret, and so no query. */
export interface RequestEntry {
  event: 'request'
  time: string
  method: string
  path: string
  /** The row of the route table, if one matched. */
  route: string | null
  /** 0 if the client left before there was a reply. */
  status: number
  /** False if the reply was broken off. */
  complete: boolean
  ms: number
  /** The bytes of the request's body, and of the whole reply. */
  received: number
  sent: number
  /** The peer's address, which may be a proxy's. */
  client: string | null
  /** The id of the token, if it was accepted; the `sub` of an OIDC token; and the id of a share link. */
  token: string | null
  subject?: string
  share?: string
  /** A long call may fail after it has answered with status 200. */
  error?: ErrorCode
}

/** Returns the function that gives a request's entry, once it has ended. */
export function startEntry({request, response, path, noted}: HttpExchange): (route: Route | undefined) => RequestEntry {
  const {socket} = request
  const [time, started, before] = [new Date().toISOString(), performance.now(), socket.bytesWritten]
  const client = socket.remoteAddress ?? null
  const shown = maskTokens(decodeRaw(path)).replace(WRITE_ID, '***').slice(0, MAX_PATH_LENGTH)
  return (route) => ({
    event: 'request',
    time,
    method: request.method!,
    path: encodeRaw(shown).replaceAll('%2A', '*').replaceAll('%3A', ':'),
    route: route?.path ?? null,
    status: response.headersSent ? response.statusCode : 0,
    complete: response.writableFinished,
    ms: Math.round(10 * (performance.now() - started)) / 10,
    sent: Math.max(0, socket.bytesWritten - before) || 0,
    client,
    token: null,
    ...noted,
  })
}

import * as v from 'valibot'
import {corrupt, SfaError} from '../../base/error.js'
import {checked, encodeJson, jsonTextSchema, parseJson} from '../../format/json.js'
import {readTypeAndLength, TYPE_LENGTH_BYTES} from '../../format/type-length.js'
import {throwIfAborted} from '../../platform/control.js'
import {
  codeOfStatus,
  type HttpClient,
  networkError,
  readBody,
  type Response,
  tooLarge,
} from '../../platform/network/http-client.js'
import type {Traffic} from '../../repository/repository.js'
import {throttled, withRetries} from '../backend/retry.js'
import {
  type CallInput,
  type CallName,
  type CallOutput,
  CALLS,
  contentDigest,
  errorFromWire,
  errorSchema,
  MAX_JSON_BYTES,
  MAX_PACK_BYTES,
  MAX_TTL_HEADER,
  RECORD,
  requireDigest,
} from './protocol.js'

export interface Server {
  /** Without a slash at the end. */
  url: string
  /** Gives the token to send, which may be renewed between requests. */
  token: (signal?: AbortSignal) => Promise<string | undefined>
  http: HttpClient
  retries: number
  /** What its replies have said of the token's longest ttl. */
  maxTtl?: number
}

/** One operation's requests to an sfa server. */
export class Connection {
  readonly server: Server
  readonly signal: AbortSignal | undefined
  readonly traffic: Traffic = {uploadedBytes: 0, downloadedBytes: 0}
  #lastToken: string | undefined

  constructor(server: Server, signal: AbortSignal | undefined) {
    this.server = server
    this.signal = signal
  }

  async call<Name extends CallName>(name: Name, input: CallInput<Name>): Promise<CallOutput<Name>> {
    const schema = CALLS[name][1] as v.GenericSchema<CallOutput<Name>>
    return checked(schema, await this.post(name, encodeJson(input)), `The reply of ${this.server.url}`)
  }

  /** Sends one request, with retries: every call can safely be repeated. */
  post(route: string, body: Uint8Array): Promise<unknown> {
    return withRetries(this.server.retries, this.signal, async () => this.#result(await this.#send(route, body)))
  }

  /** The packs of one reply, without retries: the caller knows what is still outstanding. */
  async *packs(route: string, input: unknown): AsyncGenerator<Uint8Array> {
    const response = await this.#send(route, encodeJson(input))
    if (response.status !== 200) await this.#result(response)
    try {
      for await (const {type, bytes} of records(response.body, this.server.url)) {
        this.traffic.downloadedBytes += TYPE_LENGTH_BYTES + bytes.length
        if (type === RECORD.end) return
        if (type === RECORD.pack) yield bytes
        else if (type === RECORD.error) throw this.#error(parseJson(bytes, 'An error'))
        else if (type !== RECORD.alive)
          throw corrupt(`${this.server.url} sent something that is not a stream of objects`)
      }
      throw new Error('the reply ended early')
    } catch (error) {
      throwIfAborted(this.signal)
      throw networkError(this.server.url, error)
    } finally {
      response.body.destroy()
    }
  }

  async #send(route: string, body: Uint8Array): Promise<Response> {
    const {url, http} = this.server
    const token = (this.#lastToken = await this.server.token(this.signal))
    const headers = {
      'content-digest': contentDigest(body),
      ...(token !== undefined && {authorization: `Bearer ${token}`}),
    }
    const response = await http.send({
      url: new URL(`${url}/v1/${route}`),
      method: 'POST',
      headers,
      body,
      signal: this.signal,
    })
    if (/^\d+$/.test(response.headers[MAX_TTL_HEADER] ?? ''))
      this.server.maxTtl = Number(response.headers[MAX_TTL_HEADER])
    if (response.status === 200) this.traffic.uploadedBytes += body.length
    return response
  }

  async #result({status, headers, body}: Response): Promise<unknown> {
    const {url} = this.server
    const bytes = await readBody(body, url, MAX_JSON_BYTES)
    this.traffic.downloadedBytes += bytes.length
    requireDigest(headers['content-digest'], bytes, `A reply from ${url}`)
    const reply = v.safeParse(v.pipe(jsonTextSchema, v.looseObject({})), Buffer.from(bytes).toString())
    if (reply.success && status === 200 && 'result' in reply.output) return reply.output.result
    if (reply.success && v.is(errorSchema, reply.output.error)) throw this.#error(reply.output.error)

    // Something other than sfa has answered.
    const [answer, details] = [`${url} answered ${status}`, {status}]
    if (status === 429 || (status === 503 && 'retry-after' in headers))
      throw new SfaError('unavailable', answer, {details: {status, ...throttled(headers['retry-after'])}})
    if (codeOfStatus(status) !== 'io') throw new SfaError(codeOfStatus(status), answer, {details})
    if (status === 413)
      throw new SfaError('limit-exceeded', answer, {
        details,
        hint: 'A proxy in front of sfa must admit bodies of 64 MiB.',
      })
    const redirects = status >= 300 && status < 400
    throw new SfaError('io', redirects ? `${answer}, a redirect` : `${answer}, and not as an sfa server does`, {
      details,
      hint: redirects ? 'sfa follows no redirect, so that no token goes astray. Use the final URL.' : 'Check the URL.',
    })
  }

  /** The error that a server reported. It will be shown, so the token is taken out of it. */
  #error(value: unknown): SfaError {
    const [token, {url}] = [this.#lastToken, this.server]
    const json = JSON.stringify(checked(errorSchema, value, `An error from ${url}`))
    return errorFromWire(JSON.parse(token ? json.replaceAll(token, '***') : json) as v.InferOutput<typeof errorSchema>)
  }
}

async function* records(
  body: AsyncIterable<Buffer>,
  origin: string,
): AsyncGenerator<{type: number; bytes: Uint8Array}> {
  let type: number | undefined
  let buffer = Buffer.alloc(TYPE_LENGTH_BYTES)
  let filled = 0
  for await (let piece of body) {
    while (piece.length > 0 || filled === buffer.length) {
      const copied = piece.copy(buffer, filled)
      piece = piece.subarray(copied)
      if ((filled += copied) < buffer.length) break
      filled = 0
      if (type === undefined) {
        const header = readTypeAndLength(buffer)
        if (header.length > MAX_PACK_BYTES) throw tooLarge(`A reply from ${origin}`)
        type = header.type
        buffer = Buffer.allocUnsafe(header.length)
      } else {
        yield {type, bytes: buffer}
        type = undefined
        buffer = Buffer.alloc(TYPE_LENGTH_BYTES)
      }
    }
  }
}

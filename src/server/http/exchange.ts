import {createHash} from 'node:crypto'
import type {IncomingMessage, ServerResponse} from 'node:http'
import * as v from 'valibot'
import {type ErrorCode, hasCode, SfaError, toSfaError} from '../../base/error.js'
import {ByteWriter} from '../../format/bytes.js'
import {encodeJson, jsonTextSchema} from '../../format/json.js'
import {type Control, unlessAborted} from '../../platform/control.js'
import {contentDigest, MAX_JSON_BYTES, requireDigest} from '../../remote/http/protocol.js'
import type {Repository} from '../../repository/repository.js'
import {type Budget, tooBusy} from './budget.js'
import {ownTurn} from './turns.js'

/** A client gives up on silence, so long work sends a sign of life this often. */
export const HEARTBEAT_MS = 2000
/** A request that needs less memory than this never waits for the budget. */
const FREE_BYTES = 256 * 1024
/** Parsed JSON takes several times the memory of its text. */
const BODY_FACTOR = 4

const STATUS: Partial<Record<ErrorCode, number>> = {
  usage: 400,
  'unsafe-path': 400,
  unauthorized: 403,
  untrusted: 403,
  'not-found': 404,
  conflict: 409,
  'limit-exceeded': 413,
  corrupt: 422,
  'unsupported-format': 422,
  unavailable: 503,
  'no-space': 507,
}

/** An error as a client may see it. */
export type Failure = Pick<SfaError, 'code' | 'message' | 'hint' | 'details'>

const failureAsJson = (error: Failure): {type: string; body: Uint8Array} => ({
  type: 'application/json',
  body: encodeJson({error}),
})

/** One request and its reply. */
export class HttpExchange {
  readonly request: IncomingMessage
  readonly response: ServerResponse
  /** Both are still percent-encoded. */
  readonly path: string
  readonly query: string
  /** Aborts when the client has gone. */
  readonly signal: AbortSignal
  /** A handle of the request's own, which records the packs that it reads in case one turns out damaged. */
  readonly repository: Repository
  /** What the request's line in the log says besides. No secret may go here. */
  readonly noted: {token?: string; subject?: string; share?: string; error?: ErrorCode; received: number} = {
    received: 0,
  }
  readonly #memory: Budget
  readonly #onWarning: Control['onWarning']

  constructor(
    request: IncomingMessage,
    response: ServerResponse,
    {repository, memory, onWarning}: {repository: Repository; memory: Budget} & Control,
  ) {
    const gone = new AbortController()
    response.once('close', () => gone.abort())
    response.setHeader('cache-control', 'no-store').setHeader('x-content-type-options', 'nosniff')
    this.request = request
    this.response = response
    ;[, this.path, this.query] = /^([^?]*)\??(.*)$/s.exec(request.url ?? '') as unknown as [string, string, string]
    this.signal = gone.signal
    this.repository = repository.withSignal(repository.local ? undefined : gone.signal)
    this.#memory = memory
    this.#onWarning = onWarning
  }

  get bearer(): string | undefined {
    return /^bearer +(\S+)$/i.exec(this.request.headers.authorization ?? '')?.[1]
  }

  /** Waits for a part of the server's memory, or of another budget, and keeps it until the reply has ended. */
  async reserve(bytes: number, budget = this.#memory): Promise<void> {
    if (bytes <= FREE_BYTES) return
    const giveBack = await budget.take(bytes, this.signal)
    if (this.signal.aborted) giveBack()
    else this.signal.addEventListener('abort', giveBack)
  }

  /** The most that the body can have: what it announces, or else the limit. */
  expectedBytes(limit: number): number {
    const announced = Number(this.request.headers['content-length'] ?? limit)
    if (announced > limit) throw this.#tooLarge(limit)
    return announced
  }

  /** Hands the body to `take`, and checks it against its digest at the end. */
  async receive(limit: number, take: (piece: Buffer) => unknown): Promise<void> {
    const hash = createHash('sha256')
    for await (const piece of this.request.iterator({destroyOnReturn: false}) as AsyncIterable<Buffer>) {
      if ((this.noted.received += piece.length) > limit) throw this.#tooLarge(limit)
      hash.update(piece)
      await take(piece)
    }
    requireDigest(this.request.headers['content-digest'], hash, 'The request')
  }

  async body(limit: number): Promise<Uint8Array> {
    this.expectedBytes(limit)
    const writer = new ByteWriter()
    let isReserved = false
    await this.receive(limit, async (piece) => {
      if (!isReserved && (isReserved = this.noted.received > FREE_BYTES))
        await this.reserve(BODY_FACTOR * this.expectedBytes(limit))
      writer.bytes(piece)
    })
    return writer.finish()
  }

  async json<T>(schema: v.GenericSchema<T>): Promise<T> {
    const text = Buffer.from(await this.body(MAX_JSON_BYTES)).toString()
    const fromText = v.pipe(jsonTextSchema, schema as v.GenericSchema<unknown, T>)
    const parsed = v.safeParse(fromText, text, {abortEarly: true})
    if (parsed.success) return parsed.output
    throw new SfaError('usage', `The request is invalid at ${v.getDotPath(parsed.issues[0]) ?? 'its top level'}`)
  }

  /** Replies with what `work` gives. While it runs, spaces are sent, which JSON allows before a value. */
  async answer(work: () => Promise<unknown>): Promise<void> {
    this.response.setHeader('content-type', 'application/json')
    const heartbeat = setInterval(() => this.response.write(' '), HEARTBEAT_MS)
    try {
      const reply = encodeJson({result: (await work()) ?? null})
      if (!this.response.headersSent) this.response.setHeader('content-digest', contentDigest(reply))
      this.response.end(reply)
    } catch (error) {
      if (!this.response.headersSent) throw error
      this.response.end(encodeJson({error: this.describe(error)}))
    } finally {
      clearInterval(heartbeat)
    }
  }

  /** Resolves once the bytes have left this process, so that a client that does not read holds no more than these. */
  async write(bytes: Uint8Array): Promise<void> {
    await unlessAborted(new Promise((resolve) => this.response.write(bytes, resolve)), this.signal)
    await ownTurn()
  }

  /** Replies with an error. If the reply has begun, it is broken off, so that the client sees that it is incomplete. */
  fail(cause: unknown, render: (error: Failure) => {type: string; body: string | Uint8Array} = failureAsJson): void {
    const error = this.describe(cause)
    const {response} = this
    if (response.headersSent) {
      response.destroy()
      return
    }
    const status = typeof error.details.status === 'number' ? error.details.status : (STATUS[error.code] ?? 500)
    if (status === 401) response.setHeader('www-authenticate', 'Bearer')
    if (status === 503) response.setHeader('retry-after', '1')
    const {type, body} = render(error)
    response.writeHead(status, {'content-type': type}).end(body)
    // A client that is still sending would not get to read the reply.
    if (status !== 413) this.request.resume()
  }

  /** An error as a client may see it. Internal ones go to the log, since they name paths. Damage is flagged for recheck. */
  describe(cause: unknown): Failure {
    const {code, message, hint, details} = hasCode(cause, 'EMFILE', 'ENFILE') ? tooBusy() : toSfaError(cause)
    this.noted.error = code
    if (code === 'corrupt') this.repository.flagForRecheck().catch(() => undefined)
    if (code === 'interrupted') return {code: 'unavailable', message: 'The server is shutting down', hint, details: {}}
    if (code !== 'io' && code !== 'no-space' && code !== 'internal') return {code, message, hint, details}
    if (!this.signal.aborted) this.#onWarning?.(`A request failed: ${message}`)
    const summary = code === 'no-space' ? "The server's disk is full" : 'The server failed; its log says why'
    return {code, message: summary, hint: undefined, details: {}}
  }

  #tooLarge(limit: number): SfaError {
    this.response.setHeader('connection', 'close')
    return new SfaError('limit-exceeded', `A request to this route may have at most ${limit} bytes`)
  }
}

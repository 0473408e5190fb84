import {hasCode, SfaError} from '../../base/error.js'
import {randomHex} from '../../compute/hash.js'
import type {Control} from '../../platform/control.js'
import type {CallInput} from '../../remote/http/protocol.js'
import type {Repository} from '../../repository/repository.js'
import {mustRestart} from '../../repository/update-refs.js'
import type {Token} from '../access/tokens.js'
import {Budget, tooBusy} from '../http/budget.js'
import {Holdings} from './holdings.js'
import {UploadQuota} from './upload-quota.js'
import {ClientWrite, type WriteSetting} from './client-write.js'
import type {ScopedStore} from '../access/scoped-store.js'

/** How long an unfinished write waits for a retry, holding its scratch and the packs that it builds on. */
const IDLE_MS = 3_600_000
const MAX_WRITES_PER_TOKEN = 256
/** A write that has been idle for this long has probably lost its client, and makes way for any token's. */
const ABANDONED_MS = 30_000
/** Each holds about 10 MB while it verifies. */
const VERIFYING_AT_ONCE = 4

interface OpenWrite {
  write: ClientWrite
  token: string
  subject: string | undefined
  expiry: NodeJS.Timeout
  /** How many of its requests are under way, and when the last one ended. */
  requests: number
  lastUsed: number
  /** A write does one thing at a time, in the order asked. */
  queue: Promise<unknown>
  /** Why it ended, if a step failed. Requests that were already on their way get the same answer. */
  failure?: Error
}

/** The writes that clients have open, by id. It runs each one's steps in order, and closes the idle ones. */
export class WriteTable {
  readonly #setting: WriteSetting
  readonly #limit: number
  readonly #open = new Map<string, OpenWrite>()

  /** `limit` is for all tokens together. */
  constructor(store: Repository, control: Control, limit: number) {
    const [quota, holdings] = [new UploadQuota(store, control), new Holdings(store, control)]
    this.#setting = {store, control, quota, holdings, verifying: new Budget(VERIFYING_AT_ONCE)}
    this.#limit = limit
  }

  get size(): number {
    return [...this.#open.values()].filter(({failure}) => !failure).length
  }

  async begin(
    scoped: ScopedStore,
    {bases, subject, resume, keys, hooks = []}: CallInput<'writes/begin'>,
  ): Promise<string> {
    const {token} = scoped.scope
    if (!token.admin && token.write.length + token.movePin.length === 0)
      throw new SfaError('unauthorized', 'This token may only read')
    for (const key of keys ?? []) scoped.scope.requireWrite(key)
    const reaches = await scoped.usableBases(bases)
    const own = [...this.#open].filter(([, open]) => open.token === token.id && !open.failure)
    const [resumed] =
      own.find(([, open]) => resume && subject && open.subject === subject && !open.write.hasCommitted) ?? []
    if (resumed === undefined) await this.#makeWay(token)
    // A resumed write changes its id, so that a client that is in fact still using it starts over.
    const open = resumed === undefined ? await this.#create(token, subject) : this.#open.get(resumed)!
    const id = randomHex(16)
    this.#open.delete(resumed ?? id)
    this.#open.set(id, open)
    open.lastUsed = performance.now()
    open.write.addBases(reaches)
    open.write.hooked = subject !== undefined && hooks.length > 0 ? {subject, hooks} : undefined
    return id
  }

  /** Runs a request of a write, which meanwhile does not count as idle. */
  async during<T>(scoped: ScopedStore, id: string, request: (open: OpenWrite) => Promise<T>): Promise<T> {
    const open = this.#require(scoped, id)
    open.requests++
    open.expiry.refresh()
    try {
      return await request(open)
    } finally {
      open.requests--
      open.lastUsed = performance.now()
    }
  }

  #require(scoped: ScopedStore, id: string): OpenWrite {
    const open = this.#open.get(id)
    if (open?.token === scoped.scope.token.id) return open
    throw mustRestart('The server no longer has this write; it may have restarted')
  }

  /** Runs one step. After a failure a write cannot be trusted to be consistent, so it ends. */
  step<T>(scoped: ScopedStore, id: string, work: (write: ClientWrite) => Promise<T>): Promise<T> {
    return this.during(scoped, id, (open) => this.#inTurn(open, work))
  }

  #inTurn<T>(open: OpenWrite, work: (write: ClientWrite) => Promise<T>): Promise<T> {
    const result = open.queue.then(async () => {
      if (open.failure) throw open.failure
      try {
        return await work(open.write)
      } catch (error) {
        open.failure = hasCode(error, 'interrupted') ? mustRestart('The server is shutting down') : (error as Error)
        await this.#release(open.write)
        throw open.failure
      }
    })
    open.queue = result.catch(() => undefined)
    return result
  }

  async close(scoped: ScopedStore, id: string): Promise<void> {
    const open = this.#open.get(id)
    if (open?.token === scoped.scope.token.id) await this.#end(open)
  }

  async closeAll(): Promise<void> {
    await Promise.all(Array.from(this.#open.values(), (open) => this.#end(open)))
  }

  /** Ends idle writes, oldest first, until there is room for another. */
  async #makeWay({id, maxBytes, maxStored}: Token): Promise<void> {
    const all = [...this.#open.values()].filter(({failure}) => !failure).sort((a, b) => a.lastUsed - b.lastUsed)
    const own = all.filter(({token}) => token === id)
    const isIdle = ({requests}: OpenWrite): boolean => requests === 0
    const isAbandoned = (open: OpenWrite): boolean => isIdle(open) && performance.now() - open.lastUsed > ABANDONED_MS
    // What they have uploaded would count against the new write.
    const ending = (maxBytes ?? maxStored) === undefined ? [] : own.filter(isAbandoned)
    if (ending.length === 0 && (own.length >= MAX_WRITES_PER_TOKEN || all.length >= this.#limit)) {
      const oldest = own.length >= MAX_WRITES_PER_TOKEN ? own.find(isIdle) : all.find(isAbandoned)
      if (!oldest) throw tooBusy()
      ending.push(oldest)
    }
    await Promise.all(ending.map((open) => this.#end(open)))
  }

  async #create(token: Token, subject: string | undefined): Promise<OpenWrite> {
    const write = new ClientWrite(this.#setting, await this.#setting.store.begin(this.#setting.control), token)
    const expiry = setTimeout(() => void this.#end(open), IDLE_MS)
    const open: OpenWrite = {
      write,
      token: token.id,
      subject,
      expiry,
      requests: 0,
      lastUsed: 0,
      queue: Promise.resolve(),
    }
    return open
  }

  async #end(open: OpenWrite): Promise<void> {
    clearTimeout(open.expiry)
    for (const [id, other] of this.#open) if (other === open) this.#open.delete(id)
    await open.queue
    if (open.failure) return
    open.failure = mustRestart('The write was closed')
    await this.#release(open.write)
  }

  #release(write: ClientWrite): Promise<void> {
    return write
      .close()
      .catch((error: unknown) => this.#setting.control.onWarning?.(`Closing a write failed: ${String(error)}`))
  }
}

import {ADVICE} from '../../base/advice.js'
import {corrupt, hasCode, SfaError, unlessDamaged} from '../../base/error.js'
import {type ObjectId} from '../../format/id.js'
import {isLive, type LiveRef, type Ref} from '../../format/storage/ref.js'
import {lacksObjects} from '../../objects/known-damage.js'
import {type Control} from '../../platform/control.js'
import {significantOffset} from '../../repository/clock.js'
import type {Objects} from '../../repository/objects.js'
import type {CollectOptions, Fault, Repository, SimilarRef, Traffic, Usage} from '../../repository/repository.js'
import type {Shares} from '../../repository/shares.js'
import type {Transaction, WriteOptions} from '../../repository/transaction.js'
import {Connection, type Server} from './connection.js'
import {HttpObjects} from './objects.js'
import type {Claims} from './protocol.js'
import {sharesOver} from './shares.js'
import {HttpTransaction} from './transaction.js'

const claimsOf = (refs: readonly LiveRef[]): Claims => refs.map(({key, content}) => ({key, root: content.roots[0]?.id}))

/** The client of `sfa serve`. */
export class HttpRemote implements Repository {
  readonly location: string
  readonly traits = {isTrusted: false, isIndexed: false, hasMaps: false, hasPointers: false, isShared: true}
  readonly traffic: Traffic
  readonly privatePaths = []
  readonly shares: Shares
  readonly #connection: Connection

  constructor(server: Server, signal?: AbortSignal) {
    this.location = server.url
    this.#connection = new Connection(server, signal)
    this.traffic = this.#connection.traffic
    this.shares = sharesOver(this.#connection)
  }

  withSignal(signal: AbortSignal | undefined): Repository {
    return new HttpRemote(this.#connection.server, signal)
  }

  async identify(): Promise<string | undefined> {
    return (await this.#connection.call('identify', {})) ?? undefined
  }

  async readRef(key: string): Promise<Ref | undefined> {
    const ref = await this.#connection.call('refs/read', {key})
    if (ref && ref.key !== key) throw this.#wrongRef()
    return ref ?? undefined
  }

  async readAlias(alias: string): Promise<LiveRef | undefined> {
    const ref = (await this.#connection.call('refs/alias', {alias})) ?? undefined
    if (ref && !ref.content?.aliases.includes(alias)) throw this.#wrongRef()
    return isLive(ref) ? ref : undefined
  }

  listRefs(prefix: string, after?: string): AsyncIterable<LiveRef> {
    return this.#pages('refs/list', prefix, after)
  }

  findRefs(prefix: string, after?: string): AsyncIterable<LiveRef> {
    return this.#pages('refs/find', prefix, after)
  }

  objects(refs: readonly LiveRef[]): Promise<Objects> {
    return Promise.resolve(new HttpObjects(this.#connection, {refs: claimsOf(refs)}))
  }

  async begin(options: WriteOptions = {}): Promise<Transaction> {
    const {bases = [], subject, resume, keys = [], hooks = []} = options
    const write = await this.#connection.call('writes/begin', {
      bases: claimsOf(bases),
      subject,
      resume,
      keys: [...keys],
      hooks: [...hooks],
    })
    return new HttpTransaction(this.#connection, write, options)
  }

  async findSimilar(hooks: readonly ObjectId[]): Promise<SimilarRef[]> {
    // A server of an earlier release has no such route, and answers `not-found`.
    const found = await unlessDamaged(() => this.#connection.call('refs/similar', {hooks: [...hooks]}))
    return (found ?? []).flatMap(({ref, sharedHooks}) => (isLive(ref) ? {ref, sharedHooks} : []))
  }

  async clockOffset(): Promise<number> {
    const {http} = this.#connection.server
    if (http.clockOffset === undefined) await this.identify()
    return significantOffset(http.clockOffset)
  }

  async maxTtl(): Promise<number | undefined> {
    await this.clockOffset()
    return this.#connection.server.maxTtl
  }

  async collectGarbage(options: CollectOptions): Promise<number> {
    const {compact, maxBytes, dryRunWithout: pretend, newestFirst = []} = options
    const input = {compact, maxBytes, pretend: pretend && [...pretend], newestFirst: [...newestFirst]}
    if (!options.aggressive) return this.#connection.call('collect', input)
    const {freedBytes, warnings} = await this.#connection.call('collect/aggressive', input).catch((error: unknown) => {
      if (!hasCode(error, 'not-found')) throw error
      throw new SfaError('unsupported-format', `The sfa that serves ${this.location} is too old to regroup`, {
        hint: 'Upgrade sfa on the server.',
      })
    })
    for (const warning of warnings) options.onWarning?.(warning)
    return freedBytes
  }

  checkFiles(): Promise<Fault[]> {
    return this.#connection.call('inspect', {})
  }

  async hasKnownDamage(ref: LiveRef, control: Control): Promise<boolean> {
    // A server of an earlier release has no such route, and answers `not-found`.
    if (await unlessDamaged(() => this.#connection.call('refs/damaged', {key: ref.key}))) return true
    return lacksObjects(() => this.objects([ref]), ref, control)
  }

  /** The server flags a pack itself, when it meets the damage in answering. */
  flagForRecheck(): Promise<void> {
    return Promise.resolve()
  }

  quarantine(): Promise<never> {
    return Promise.reject(
      new SfaError('usage', `${this.location} cannot be repaired from here`, {hint: ADVICE.repairOnServer}),
    )
  }

  usage(): Promise<Usage> {
    return this.#connection.call('usage', {})
  }

  close(): Promise<void> {
    return this.#connection.server.http.close()
  }

  async *#pages(call: 'refs/list' | 'refs/find', prefix: string, start: string | undefined): AsyncGenerator<LiveRef> {
    for (let after = start; ;) {
      const {refs, next} = await this.#connection.call(call, {prefix, after})
      yield* refs.filter(isLive)
      if (next === null) return
      if (next === after || refs.length === 0) throw this.#wrongRef()
      after = next
    }
  }

  #wrongRef(): Error {
    return corrupt(`${this.location} answered with other refs than were asked for`)
  }
}

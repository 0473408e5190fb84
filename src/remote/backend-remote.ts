import {ADVICE} from '../base/advice.js'
import {hasCode, SfaError, unlessDamaged, unsupported} from '../base/error.js'
import {randomHex} from '../compute/hash.js'
import {type ObjectId} from '../format/id.js'
import {isLive, type LiveRef, type Ref} from '../format/storage/ref.js'
import type {Document} from '../format/storage/remote.js'
import {mostVoted} from '../objects/hooks.js'
import {lacksObjects} from '../objects/known-damage.js'
import type {Control} from '../platform/control.js'
import {allOrFirstError, toArray} from '../platform/pipeline.js'
import {isAbsolute} from '../platform/system/path.js'
import {significantOffset} from '../repository/clock.js'
import {noRepository, requireExisting} from '../repository/existing.js'
import type {Objects} from '../repository/objects.js'
import type {
  CollectOptions,
  Fault,
  Quarantined,
  RefRules,
  Repository,
  SimilarRef,
  Traffic,
  Usage,
} from '../repository/repository.js'
import type {Transaction, WriteOptions} from '../repository/transaction.js'
import type {Backend, Guarantees} from './backend/backend.js'
import {collectGarbage} from './gc/collect.js'
import {readMapOf} from './gc/live-set.js'
import {condemnedPacks} from './layout/damage-marks.js'
import {readHints, unlessUnusable} from './layout/hints.js'
import {FORMAT, PACKS, REFS} from './layout/keys.js'
import {MappedObjects} from './layout/mapped-objects.js'
import {publicRef, RemoteRefs, type StoredRef} from './layout/refs.js'
import {BackendSession} from './layout/session.js'
import {readsPacks, RemoteTransaction} from './layout/transaction.js'
import {leftovers} from './layout/upload.js'
import {checkFiles} from './repair/check.js'
import {quarantine, repairFormat} from './repair/repair.js'

/** What this process has found out about a remote. All handles on the remote share it. */
interface KnownFacts {
  format?: Document<'format'>
  guarantees?: Guarantees
  clockOffset?: number
}

/** A repository on a backend. Until its first write it need not exist, and reads as empty. */
export class BackendRemote implements Repository {
  readonly location: string
  readonly traits = {isTrusted: false, isIndexed: false, hasMaps: true, hasPointers: true, isShared: true}
  readonly traffic: Traffic
  readonly privatePaths: string[]
  readonly #backend: Backend
  readonly #session: BackendSession
  readonly #refs: RemoteRefs
  readonly #facts: KnownFacts
  #formatRead: Promise<Document<'format'> | undefined> | undefined

  constructor(backend: Backend, rules: RefRules, signal?: AbortSignal, facts: KnownFacts = {}) {
    this.location = backend.location
    this.privatePaths = isAbsolute(backend.location) ? [backend.location] : []
    this.#backend = backend
    this.#session = new BackendSession(backend, rules, signal)
    this.#refs = new RemoteRefs(this.#session)
    this.#facts = facts
    this.traffic = this.#session.traffic
  }

  withSignal(signal: AbortSignal | undefined): Repository {
    return new BackendRemote(this.#backend, this.#session.rules, signal, this.#facts)
  }

  async identify(): Promise<string | undefined> {
    await this.#requireKnownFormat()
    return this.#facts.format?.id
  }

  async readRef(key: string): Promise<Ref | undefined> {
    const stored = await this.#besideFormat(this.#refs.read(key))
    return stored && publicRef(stored)
  }

  async *readEach(prefix: string, keys: Iterable<string>): AsyncGenerator<Ref | undefined> {
    await this.#requireKnownFormat()
    for await (const stored of this.#refs.readEach(prefix, keys)) yield stored && publicRef(stored)
  }

  readAlias(alias: string): Promise<LiveRef | undefined> {
    return this.#besideFormat(this.#refs.readAlias(alias))
  }

  async *listRefs(prefix: string, after?: string): AsyncGenerator<LiveRef> {
    await this.#requireKnownFormat()
    const damage: SfaError[] = []
    for (const stored of await this.#refs.list(prefix, after, (error) => damage.push(error)))
      yield publicRef(stored) as LiveRef
    // Last, so that verifying and repairing still reach the others.
    for (const error of damage) throw error
  }

  async *findRefs(prefix: string, after?: string): AsyncGenerator<LiveRef> {
    await this.#requireKnownFormat()
    yield* this.#refs.findByAlias(prefix, after)
  }

  async objects(refs: readonly LiveRef[], {lazy = false} = {}): Promise<Objects> {
    const stored = await this.#stored(refs)
    return lazy ? MappedObjects.lazily(this.#session, stored) : MappedObjects.load(this.#session, stored)
  }

  async begin(options: WriteOptions = {}): Promise<Transaction> {
    const bases = await this.#stored(options.bases ?? [])
    const loading = MappedObjects.load(this.#session, bases, {
      avoid: options.avoid,
      tablesOnly: !readsPacks(options),
    })
    const [, {packed}] = await allOrFirstError([this.#prepareToWrite(options), loading])
    if (options.resume && options.subject !== undefined) {
      for await (const table of leftovers(this.#session, options.subject, options)) packed.add(table)
    }
    return new RemoteTransaction(this.#session, packed, bases, options)
  }

  async findSimilar(hooks: readonly ObjectId[]): Promise<SimilarRef[]> {
    return mostVoted(await this.#besideFormat(readHints(this.#session, hooks)), async (key) => {
      const ref = await unlessUnusable(() => this.readRef(key))
      return isLive(ref) ? ref : undefined
    })
  }

  async clockOffset(): Promise<number> {
    await this.#requireKnownFormat()
    return significantOffset((this.#facts.clockOffset ??= await this.#backend.clockOffset()))
  }

  async collectGarbage(options: CollectOptions): Promise<number> {
    if (!(await this.#currentFormat())) {
      // Compacting promises that no dead byte is left, which must not be said of a mistyped address.
      if (options.compact) await requireExisting(this)
      return 0
    }
    if (!options.dryRunWithout) await this.#prepareToWrite(options)
    return collectGarbage(this.#session, options)
  }

  async checkFiles(control: Control): Promise<Fault[]> {
    await this.#requireKnownFormat()
    return (await checkFiles(this.#session, control)).faults
  }

  async flagForRecheck(): Promise<void> {
    await this.#session.damage.search().catch(() => undefined)
  }

  async hasKnownDamage(ref: LiveRef, control: Control): Promise<boolean> {
    const condemned = await condemnedPacks(this.#session)
    const [stored] = condemned.size > 0 ? await this.#stored([ref]) : []
    const mapped = stored && (await unlessDamaged(() => readMapOf(this.#session, stored)))
    if (mapped?.packs.some(({name}) => condemned.has(name))) return true
    const objects = await MappedObjects.load(this.#session, await this.#stored([ref]))
    for (const pack of objects.packed.packs.values()) if (await this.#session.stamps.findsDamage(pack)) return true
    return lacksObjects(() => objects, ref, control)
  }

  async quarantine(control: Control): Promise<Quarantined> {
    if (!(await this.#session.list(REFS).next()).value) throw noRepository(this)
    const format = await repairFormat(this.#session)
    this.#formatRead = undefined
    await this.#prepareToWrite(control)
    const {faults, packs} = await quarantine(this.#session, control)
    return {faults: [...format, ...faults], packs}
  }

  async usage(): Promise<Usage> {
    const files = await toArray(this.#session.list(''))
    const packs = files.filter(({key}) => key.startsWith(PACKS))
    const [all = 0, packBytes = 0] = [files, packs].map((some) => some.reduce((sum, {size}) => sum + size, 0))
    return {packs: packs.length, packBytes, overheadBytes: all - packBytes}
  }

  close(): Promise<void> {
    return this.#backend.close()
  }

  async #stored(refs: readonly LiveRef[]): Promise<StoredRef[]> {
    return (await Promise.all(refs.map((ref) => this.#refs.storedForm(ref)))).filter((stored) => stored !== undefined)
  }

  /** Reads the format file once, which throws if this release cannot read the remote. */
  async #requireKnownFormat(): Promise<void> {
    if (!this.#facts.format) await this.#currentFormat()
  }

  /** Lets `reading` run while the format is read, and gives its result only if the format is known. */
  async #besideFormat<T>(reading: Promise<T>): Promise<T> {
    return (await allOrFirstError([this.#requireKnownFormat(), reading]))[1]
  }

  /** The format as this operation found it. */
  #currentFormat(): Promise<Document<'format'> | undefined> {
    return (this.#formatRead ??= this.#readFormat())
  }

  async #readFormat(): Promise<Document<'format'> | undefined> {
    try {
      const format = await this.#session.read('format', FORMAT)
      return (this.#facts.format = format && {id: format.id, features: format.features})
    } catch (error) {
      if (!hasCode(error, 'corrupt') || !(await this.#session.readRange('journal', {offset: 0, length: 1}))) throw error
      throw new SfaError('usage', `${this.location} is a local store, not a remote`, {
        hint: ADVICE.storeAsRemote,
      })
    }
  }

  async #create(onWarning: Control['onWarning']): Promise<Document<'format'>> {
    const format = {id: randomHex(16), features: []}
    if (!(await this.#session.swap('format', FORMAT, undefined, format))) return (await this.#readFormat()) ?? format
    onWarning?.(`There was no remote at ${this.location}, so one was created.`)
    return (this.#facts.format = format)
  }

  /** Probes the backend, creates the remote if need be, and throws if this release may not write to it. */
  async #prepareToWrite({signal, onWarning}: Control): Promise<void> {
    const requireWritable = ({features: [feature]}: Document<'format'>): void => {
      if (feature !== undefined) throw unsupported(`Writing to a remote with the feature "${feature}"`)
    }
    const format = await this.#currentFormat()
    if (format) requireWritable(format)
    this.#session.guarantees = this.#facts.guarantees ??= await this.#backend.probe(signal)
    if (!format) requireWritable(await (this.#formatRead = this.#create(onWarning)))
  }
}

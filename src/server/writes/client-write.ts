import {noteHooks} from '../../artifacts/names/hook-refs.js'
import {kindOf} from '../../artifacts/names/ref-kinds.js'
import {BY_ID, isVersionKey} from '../../artifacts/names/version-keys.js'
import {parseVersion} from '../../artifacts/names/version-ref.js'
import {corrupt, SfaError} from '../../base/error.js'
import {frameIsIntact} from '../../compute/frames.js'
import {sha256} from '../../compute/hash.js'
import type {ObjectId} from '../../format/id.js'
import {type ChunkList, decodeChunkList} from '../../format/objects/chunk-list.js'
import type {TypedLink} from '../../format/objects/links.js'
import {isWideFrame} from '../../format/storage/frame.js'
import {isLive} from '../../format/storage/ref.js'
import {Reachability} from '../../objects/reachability.js'
import {verifyChunkLists, verifyFrame} from '../../objects/verify-foreign.js'
import {type Control, Meter, throwIfAborted} from '../../platform/control.js'
import {MAX_PACK_BYTES, type ReceivedPack, tableOf} from '../../remote/http/protocol.js'
import type {FrameRead, Objects} from '../../repository/objects.js'
import type {Repository} from '../../repository/repository.js'
import type {RefChange, Transaction} from '../../repository/transaction.js'
import {permit} from './permit.js'
import {withLogs, withoutLogs} from './pin-moves.js'
import {restricted} from '../access/reachability-cache.js'
import type {Scope} from '../access/scope.js'
import type {Token} from '../access/tokens.js'
import type {Budget} from '../http/budget.js'
import {ownTurn} from '../http/turns.js'
import type {Holdings} from './holdings.js'
import type {UploadQuota} from './upload-quota.js'

const MAX_UNVERIFIED_BYTES = 4 * MAX_PACK_BYTES
/** A client's frames of structure are no larger, and its frames of content mostly are. */
const STRUCTURE_FRAME_BYTES = 128 * 1024
/** Verifying less than this is over too soon to be worth waiting for. */
const SMALL_BYTES = 1024 * 1024

/** What all of a server's writes share. */
export interface WriteSetting {
  store: Repository
  control: Control
  quota: UploadQuota
  holdings: Holdings
  /** How many writes may be verifying large content at once. */
  verifying: Budget
}

/**
 * A client's transaction on the store. It may use only objects that it has uploaded or may read, even if the store has
 * others. So knowing a hash gives no access to the bytes, and no answer reveals what else is stored.
 */
export class ClientWrite {
  readonly objects: Objects
  /** The artifact that is being written, and the hooks by which later writes are to find it. */
  hooked: {subject: ObjectId; hooks: ObjectId[]} | undefined
  readonly #store: Repository
  readonly #transaction: Transaction
  readonly #token: Token
  readonly #setting: WriteSetting
  readonly #control: Control
  readonly #bases: Array<(id: ObjectId) => boolean> = []
  readonly #uploaded = new Set<ObjectId>()
  readonly #unverifiedLists = new Map<ObjectId, ChunkList>()
  #unverifiedBytes = 0
  #toReadBack: ObjectId[] = []
  #uncommittedBytes = 0
  #lastCommit: {attempt: number; committed: boolean} | undefined

  constructor(setting: WriteSetting, transaction: Transaction, token: Token) {
    this.#setting = setting
    this.#store = setting.store
    this.#transaction = transaction
    this.#token = token
    this.#control = setting.control
    this.objects = restricted(transaction.objects, this.#mayUse)
  }

  get hasCommitted(): boolean {
    return this.#lastCommit !== undefined
  }

  addBases(reaches: (id: ObjectId) => boolean): void {
    this.#bases.push(reaches)
  }

  async missing(ids: readonly ObjectId[]): Promise<ObjectId[]> {
    const absent = await this.#transaction.missing(ids.filter((id) => this.#mayUse(id) && !this.#uploaded.has(id)))
    return ids.filter((id) => !this.#mayUse(id) || absent.has(id))
  }

  async receive(pack: ReceivedPack): Promise<void> {
    const frames = tableOf(pack).filter(({entries}) => entries.some(({id}) => !this.#uploaded.has(id)))
    if (frames.length === 0) return
    this.#setting.quota.reserve(this.#token, pack.size)
    this.#uncommittedBytes += pack.size
    await this.#verifying(pack.size, async () => {
      for (const {offset, length, entries} of frames) {
        await this.#breathe()
        await this.#accept({frame: pack.read(offset, length), entries, whole: true})
      }
    })
  }

  /** Syncs what has arrived and reads it back, and accepts each chunk list whose chunks make up its object. */
  async flush(): Promise<void> {
    await this.#transaction.flush()
    for await (const {frame} of this.#transaction.objects.readFrames(this.#toReadBack)) {
      if (!frameIsIntact(frame)) throw corrupt("The server's disk did not return what was written to it")
      await this.#breathe()
    }
    this.#toReadBack = []
    const lists = this.#unverifiedLists
    const bytes = [...lists.values()].reduce((sum, {size}) => sum + size, 0)
    await this.#verifying(bytes, () =>
      verifyChunkLists(this.objects, lists, new Meter(this.#control, 'verifying', 'bytes')),
    )
    for (const [id, list] of this.#unverifiedLists) {
      if ((await this.#transaction.missing([id])).has(id)) await this.#transaction.add(id, list.bytes, 'lists')
      this.#uploaded.add(id)
      this.#unverifiedLists.delete(id)
    }
    this.#unverifiedBytes = 0
    await this.#transaction.flush()
  }

  async commit(scope: Scope, attempt: number, asked: readonly RefChange[]): Promise<boolean> {
    if (this.#lastCommit?.attempt === attempt) return this.#lastCommit.committed
    await this.flush()
    const {changes: own, by} = withoutLogs(asked)
    const changes = await Promise.all(own.map((change) => withKnownTimes(this.#store, change)))
    const committed =
      (await permit(this.#store, scope, changes, {stored: this.#transaction.objects, usable: this.objects})) &&
      (await this.#commit(scope, changes, by))
    this.#lastCommit = {attempt, committed}
    if (committed) await this.#setting.quota.commit(this.#token, this.#takeUncommitted())
    return committed
  }

  /** What never became part of a version is given back to the token's quota. */
  async close(): Promise<void> {
    this.#setting.quota.release(this.#token, this.#takeUncommitted())
    await this.#transaction.close()
  }

  #takeUncommitted(): number {
    const bytes = this.#uncommittedBytes
    this.#uncommittedBytes = 0
    return bytes
  }

  async #breathe(): Promise<void> {
    await ownTurn()
    throwIfAborted(this.#control.signal)
  }

  async #verifying(bytes: number, work: () => Promise<void>): Promise<void> {
    const giveBack = bytes < SMALL_BYTES ? undefined : await this.#setting.verifying.take(1, this.#control.signal)
    await work().finally(giveBack)
  }

  async #commit(scope: Scope, changes: readonly RefChange[], by: string | undefined): Promise<boolean> {
    const roots: TypedLink[] = []
    for (const {key, content} of changes) {
      // Where a ref's value decides who may read it, a new value may bring new readers, so it inherits no roots.
      const kept = kindOf(key)?.readWith ? [] : ((await this.#store.readRef(key))?.content?.roots ?? [])
      for (const root of content?.roots ?? [])
        if (!kept.some(({id, kind}) => id === root.id && kind === root.kind)) roots.push(root)
    }
    // A token may see a version that it may not read. Its objects then look missing, though nothing is damaged.
    for (const {id} of roots.filter(({id, kind}) => kind === 'artifact' && !this.#mayUse(id))) {
      const key = (await this.#store.readAlias(BY_ID + id))?.key
      if (key !== undefined && scope.maySee(key) && !scope.mayRead(key)) throw scope.refusal('read', key)
    }
    await new Reachability(this.objects, this.#uploaded).requireWhole(roots, this.#control)
    const {hooked} = this
    const isAdded = hooked && roots.some(({id}) => id === hooked.subject)
    const all = await withLogs(this.#store, changes, scope.token, by)
    const committed = await this.#setting.holdings.commit(
      scope.token,
      this.#transaction.objects,
      isAdded ? [...all, noteHooks(hooked.subject, hooked.hooks)] : all,
      (marked) => this.#transaction.commit(marked),
    )
    if (committed && isAdded) this.hooked = undefined
    return committed
  }

  async #accept({frame, entries}: FrameRead): Promise<void> {
    const received = await verifyFrame({frame, entries})
    const whole = received.filter(({type}) => type === 'bytes')
    const missing = await this.#transaction.missing(whole.map(({id}) => id))
    if (missing.size === entries.length && frameIsIntact(frame) && !isWideFrame(frame)) {
      await this.#transaction.addFrame(frame, entries)
    } else {
      const size = entries.reduce((sum, {length}) => sum + length, 0)
      const group = size > STRUCTURE_FRAME_BYTES ? 'content' : 'structure'
      for (const {id, bytes} of whole) if (missing.has(id)) await this.#transaction.add(id, bytes, group)
    }
    for (const id of missing) this.#toReadBack.push(id)
    for (const {id} of whole) this.#uploaded.add(id)
    for (const {id, bytes} of received.filter(({type}) => type === 'chunks')) {
      this.#unverifiedBytes += bytes.length
      if (this.#unverifiedBytes > MAX_UNVERIFIED_BYTES)
        throw new SfaError('limit-exceeded', 'The write has too many chunks')
      this.#unverifiedLists.set(id, decodeChunkList(sha256, id, new Uint8Array(bytes)))
    }
  }

  readonly #mayUse = (id: ObjectId): boolean => this.#uploaded.has(id) || this.#bases.some((reaches) => reaches(id))
}

/** A change of a version, with the times that the first release leaves out of it when it notes a pin. */
async function withKnownTimes(store: Repository, change: RefChange): Promise<RefChange> {
  const {key, content} = change
  const current = content && isVersionKey(key) ? await store.readRef(key) : undefined
  if (!content || !isLive(current) || typeof content.value !== 'object') return change
  const {keptUntil, madeAt, rolledBackAt} = parseVersion(current)
  const times = Object.entries({keptUntil, madeAt, rolledBackAt}).filter(([, time]) => time !== undefined)
  return {...change, content: {...content, value: {...Object.fromEntries(times), ...content.value}}}
}

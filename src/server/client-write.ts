import {noteHooks} from '../artifacts/names/hook-refs.js'
import {kindOf} from '../artifacts/names/ref-kinds.js'
import {BY_ID, isVersionKey} from '../artifacts/names/version-keys.js'
import {parseVersion} from '../artifacts/names/version-ref.js'
import {corrupt, SfaError} from '../base/error.js'
import {frameIsIntact} from '../compute/frames.js'
import {sha256} from '../compute/hash.js'
import type {ObjectId} from '../format/id.js'
import {type ChunkList, decodeChunkList} from '../format/objects/chunk-list.js'
import type {TypedLink} from '../format/objects/links.js'
import {isWideFrame} from '../format/storage/frame.js'
import {isLive} from '../format/storage/ref.js'
import {Reachability} from '../objects/reachability.js'
import {verifyChunkLists, verifyFrame} from '../objects/verify-foreign.js'
import {type Control, Meter} from '../platform/control.js'
import {framesOf, MAX_PACK_BYTES} from '../remote/http/protocol.js'
import type {FrameRead, Objects} from '../repository/objects.js'
import type {Repository} from '../repository/repository.js'
import type {RefChange, Transaction} from '../repository/transaction.js'
import {permit} from './permit.js'
import {withLogs, withoutLogs} from './pin-moves.js'
import {restricted} from './reachability-cache.js'
import type {Scope} from './scope.js'
import {charge} from './tokens.js'

const MAX_UNVERIFIED_BYTES = 4 * MAX_PACK_BYTES
/** A client's frames of structure are no larger, and its frames of content mostly are. */
const STRUCTURE_FRAME_BYTES = 128 * 1024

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
  readonly #token: string
  readonly #control: Control
  readonly #bases: Array<(id: ObjectId) => boolean> = []
  readonly #uploaded = new Set<ObjectId>()
  readonly #unverifiedLists = new Map<ObjectId, ChunkList>()
  #unverifiedBytes = 0
  #toReadBack: ObjectId[] = []
  #uncommittedBytes = 0
  #lastCommit: {attempt: number; committed: boolean} | undefined

  constructor(store: Repository, transaction: Transaction, token: string, control: Control) {
    this.#store = store
    this.#transaction = transaction
    this.#token = token
    this.#control = control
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

  async receive(pack: Uint8Array): Promise<void> {
    const readFrames = framesOf(pack).filter(({entries}) => entries.some(({id}) => !this.#uploaded.has(id)))
    if (readFrames.length === 0) return
    await charge(this.#store, this.#token, pack.length)
    this.#uncommittedBytes += pack.length
    const meter = new Meter(this.#control, 'receiving', 'bytes')
    for (const frameRead of readFrames) {
      await this.#accept(frameRead)
      await meter.advance(frameRead.frame.length)
    }
  }

  /** Syncs what has arrived and reads it back, and accepts each chunk list whose chunks make up its object. */
  async flush(): Promise<void> {
    const meter = new Meter(this.#control, 'verifying', 'bytes')
    await this.#transaction.flush()
    for await (const {frame} of this.#transaction.objects.readFrames(this.#toReadBack)) {
      if (!frameIsIntact(frame)) throw corrupt("The server's disk did not return what was written to it")
      await meter.advance(frame.length)
    }
    this.#toReadBack = []
    await verifyChunkLists(this.objects, this.#unverifiedLists, meter)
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
    if (committed) this.#uncommittedBytes = 0
    return committed
  }

  /** What never became part of a version is given back to the token's quota. */
  async close(): Promise<void> {
    await this.#transaction.close()
    await charge(this.#store, this.#token, -this.#uncommittedBytes)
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
    const committed = await this.#transaction.commit(isAdded ? [...all, noteHooks(hooked.subject, hooked.hooks)] : all)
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

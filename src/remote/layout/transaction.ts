import {isDeepStrictEqual} from 'node:util'
import {hasCode} from '../../base/error.js'
import type {ObjectId} from '../../format/id.js'
import type {PackEntry, PackFrame} from '../../format/storage/pack.js'
import type {LiveRef, RefContent} from '../../format/storage/ref.js'
import {IdSet} from '../../objects/id-set.js'
import {layered} from '../../objects/layered.js'
import {memoryPacker, type Packer} from '../../objects/packer.js'
import type {RangedReader} from '../../objects/ranged-reader.js'
import {transferEntries} from '../../objects/transfer.js'
import {Meter, throwIfAborted} from '../../platform/control.js'
import {allOrFirstError, batches, Pipeline} from '../../platform/pipeline.js'
import {hasMoved} from '../../repository/moved.js'
import type {EntryGroup, EntrySink, Objects} from '../../repository/objects.js'
import type {RefChange, Transaction, WriteOptions} from '../../repository/transaction.js'
import {mustRestart} from '../../repository/update-refs.js'
import {writeHints} from './hints.js'
import {Intent} from './intent.js'
import {MapWriter} from './map-writer.js'
import {isDisposable, RemoteRefs, type StoredRef} from './refs.js'
import {ReusedPacks} from './reused-packs.js'
import {type BackendSession, PARALLEL_REQUESTS} from './session.js'
import {type ReadBack, uploadPack} from './upload.js'

/** The size of an uploaded pack: half a local one, so that several fit in memory while they are sent side by side. */
export const UPLOAD_BYTES = 16 * 1024 * 1024
export const UPLOADS_AHEAD = 2
/** How often a ref that is only a hint is tried. Each loss means that another writer has just moved it. */
const HINT_ATTEMPTS = 2

type MapName = string | null

/** Whether a write will read objects from the remote, and not only locate them. */
export const readsPacks = ({origin, willRead}: WriteOptions): boolean => willRead ?? !origin

/**
 * A write to a remote, safe beside gc without a lock because of the order of its steps: declare an intent, upload,
 * read every condemnation, then confirm that the reused packs exist, upload again what is condemned or missing, write a
 * map, swap the ref, and drop the intent.
 */
export class RemoteTransaction implements Transaction {
  readonly objects: RangedReader
  readonly #session: BackendSession
  readonly #refs: RemoteRefs
  readonly #bases: readonly StoredRef[]
  readonly #options: WriteOptions
  readonly #intent: Intent
  readonly #reused: ReusedPacks
  readonly #maps: MapWriter
  readonly #packer: Packer
  /** The objects as they are cheapest to read: from the origin, where that has them. */
  readonly #nearest: Objects
  readonly #uploading = new Pipeline(() => UPLOADS_AHEAD)
  readonly #added = new IdSet()
  /** The packs in which `missing` has found something. */
  readonly #reliedOn = new Set<string>()
  /** Requests that go on beside the others, and whose failure is met elsewhere or does not matter. */
  readonly #beside: Array<Promise<unknown>> = []
  /** The hooks whose hints are still to be written. */
  #hooks: readonly ObjectId[]
  #readBack: ReadBack

  /** `objects` holds the packs that may be reused, and gains those that are uploaded. */
  constructor(session: BackendSession, objects: RangedReader, bases: readonly StoredRef[], options: WriteOptions) {
    this.objects = objects
    this.#session = session
    this.#refs = new RemoteRefs(session)
    this.#bases = bases
    this.#options = options
    this.#hooks = options.hooks ?? []
    this.#readBack = readsPacks(options) ? 'structure' : 'table'
    const intent = (this.#intent = new Intent(session, options.subject, [...objects.packs.keys()]))
    const reused = (this.#reused = new ReusedPacks(session, intent, objects.packs))
    const nearest = (this.#nearest = options.origin ? layered(options.origin, objects) : objects)
    // A condemned pack may be a damaged one, so what is taken from it is verified.
    const reupload = (entries: ReadonlyMap<ObjectId, EntryGroup>): Promise<void> => this.reupload(entries, false)
    this.#maps = new MapWriter({session, intent, reused, reader: objects, nearest, reupload})
    const upload = async (bytes: Uint8Array, frames: PackFrame[], release: () => void): Promise<void> => {
      await intent.declare()
      await this.#uploading.add(uploadPack(session, intent.nextName(), bytes, frames, this.#readBack), (table) => {
        objects.add(table, true)
        release()
      })
    }
    this.#packer = memoryPacker(UPLOAD_BYTES, upload, options.encoder)
  }

  /** Writes the intent now, and not only when it is first needed. */
  declare(): Promise<void> {
    return this.#intent.declare()
  }

  /** A chunk list always counts as missing: checking that the remote's equals it would take a download of the same size. */
  async missing(ids: readonly ObjectId[]): Promise<Set<ObjectId>> {
    // The caller is about to rely on the packs that are there.
    if (this.objects.packs.size > 0) await this.#intent.declare()
    const located = ids.filter((id) => !this.#added.has(id)).map((id) => ({id, at: this.objects.locate(id)}))
    const packs = new Set(located.flatMap(({at}) => (at?.type === 'bytes' ? at.pack : [])))
    for (const pack of packs) this.#reliedOn.add(pack)
    // With an origin, what lies in a damaged pack can be sent at the end. Without one, only the caller has it, and only now.
    const damaged = await this.#reused.damagedAmong(this.#options.origin ? [] : packs)
    return new Set(located.filter(({at}) => at?.type !== 'bytes' || damaged.has(at.pack)).map(({id}) => id))
  }

  async add(id: ObjectId, bytes: Uint8Array, group: EntryGroup): Promise<void> {
    if (!this.#added.add(id)) return
    await this.#packer.add(id, bytes, group)
  }

  addFrame(frame: Uint8Array, entries: readonly PackEntry[]): Promise<void> {
    for (const {id} of entries) this.#added.add(id)
    return this.#packer.addFrame(frame, entries)
  }

  async flush(): Promise<number> {
    await this.#packer.flush()
    this.#startBeside(this.#reused.unusableAmong(this.#reliedOn))
    await this.#uploading.drain()
    return this.#packer.contentBytes
  }

  async commit(changes: readonly RefChange[]): Promise<boolean> {
    await this.flush()
    // Every map comes before the first swap, so that nothing is named unless all of it is there.
    const mapping = this.#writeMaps(changes)
    const mapped = mapping.catch(() => undefined)
    try {
      const disposable: RefChange[] = []
      for (const change of changes) {
        if (this.#isUnordered(change)) disposable.push(change)
        else if (!(await this.#apply(change, mapping))) return await mapping.then(() => false)
      }
      await allOrFirstError(disposable.map((change) => this.#applyUnordered(change, mapping)))
    } catch (error) {
      await mapped
      if (hasCode(error, 'corrupt') && (await this.basesMoved()))
        throw mustRestart(`gc on ${this.#session.location} moved what this write builds on`)
      throw error
    }
    const named = changes.find(({content}) => content?.roots.some(({id}) => id === this.#options.subject))
    if (named) {
      this.#startBeside(writeHints(this.#session, this.#hooks, named.key))
      this.#hooks = []
    }
    return true
  }

  /** Uploads these entries anew, so that maps written from now on do without the packs that held them. */
  reupload(entries: ReadonlyMap<ObjectId, EntryGroup>, trusted = true): Promise<void> {
    const meter = new Meter(this.#options, 'repacking', 'bytes')
    return this.rewrite((sink) => transferEntries(this.#nearest, entries, sink, {trusted, meter}))
  }

  /** Uploads packs that take the place of bytes that may have been verified already, and so reads them back whole. */
  async rewrite<T>(fill: (sink: EntrySink) => Promise<T>): Promise<T> {
    this.#readBack = 'whole'
    const result = await fill(this.#packer)
    await this.flush()
    return result
  }

  /** Gives a ref a new map, unless it has changed since it was read. */
  async remap(ref: StoredRef): Promise<boolean> {
    return this.#swap(ref.key, ref, ref.content, await this.#maps.mapOf(ref.content!.roots))
  }

  async renewMap(ref: LiveRef): Promise<void> {
    for (;;) {
      const current = await this.#refs.read(ref.key)
      if (!current || hasMoved(ref, current) || (await this.remap(current))) return
    }
  }

  async close(): Promise<void> {
    await this.#uploading.settle()
    await Promise.all([this.#intent.drop(), ...this.#beside])
  }

  #startBeside(requests: Promise<unknown>): void {
    this.#beside.push(requests.catch(() => undefined))
  }

  /** Whether nothing depends on a change, and it cannot lose a race. Such ones are made last, side by side. */
  #isUnordered({key, expect}: RefChange): boolean {
    return expect === 'any' && isDisposable(this.#session.rules, key)
  }

  async #writeMaps(changes: readonly RefChange[]): Promise<void> {
    for (const batch of batches(changes, PARALLEL_REQUESTS))
      await allOrFirstError(batch.map((each) => this.#writeMap(each)))
  }

  /** Writes a change's map. Where the roots were only now uploaded, that need not wait for the ref to be read. */
  async #writeMap(change: RefChange): Promise<void> {
    const roots = change.content?.roots ?? []
    const isUnordered = this.#isUnordered(change)
    if (isUnordered && roots.length === 0) return
    const current = this.#refs.readForSwap(change.key, change.expect)
    const isNew = isUnordered && roots.every(({id}) => this.#added.has(id))
    await allOrFirstError([
      current,
      isNew ? this.#mapFor(change, undefined) : current.then((ref) => this.#mapFor(change, ref)),
    ])
  }

  /** A ref without roots, such as a name's head, is only a hint. The commit neither waits for it nor fails with it. */
  async #applyUnordered(change: RefChange, mapping: Promise<unknown>): Promise<void> {
    if (change.content?.roots.length === 0) this.#startBeside(this.#apply(change, mapping, HINT_ATTEMPTS))
    else await this.#apply(change, mapping)
  }

  /** Swaps one ref, once `mapping` has ended. Returns false if it does not have the expected generation. */
  async #apply(change: RefChange, mapping: Promise<unknown>, attempts = Infinity): Promise<boolean> {
    const {key, expect, content} = change
    for (let attempt = 0; attempt < attempts; attempt++) {
      throwIfAborted(this.#options.signal)
      const current = await this.#refs.readForSwap(key, expect)
      if (expect !== 'any' && expect !== (current?.generation ?? 0)) break
      const map = mapping.then(() => this.#mapFor(change, current))
      if (await this.#swap(key, current, content, map)) return true
    }
    return false
  }

  #swap(
    key: string,
    current: StoredRef | undefined,
    content: RefContent | null,
    map: MapName | Promise<MapName>,
  ): Promise<boolean> {
    const isCovered = content !== null && content.roots.length > 0
    return this.#refs.swap(key, current, content, map, isCovered ? (write) => this.#intent.cover(write) : undefined)
  }

  /** The map for a change. A ref whose roots stay the same keeps its map, which gc has then never seen unused. */
  async #mapFor({content}: RefChange, current: StoredRef | undefined): Promise<MapName> {
    if (!content || content.roots.length === 0) return null
    return current && !this.#options.avoid && isDeepStrictEqual(current.content?.roots, content.roots)
      ? current.map
      : this.#maps.mapOf(content.roots, this.#options.avoid ? {} : {current, mayRollUp: true})
  }

  /** Whether gc or a removal has changed a base since it was read, which explains objects that are gone. */
  async basesMoved(): Promise<boolean> {
    return (await this.#refs.readIfRemapped(this.#bases)) !== undefined
  }
}

import {corrupt} from '../base/error.js'
import type {ObjectId} from '../format/id.js'
import type {TypedLink} from '../format/objects/links.js'
import type {JournalRecord} from '../format/storage/journal.js'
import type {PackEntry} from '../format/storage/pack.js'
import type {Ref} from '../format/storage/ref.js'
import {Reachability} from '../objects/reachability.js'
import {copyObjects} from '../objects/transfer.js'
import {controlOf, Meter} from '../platform/control.js'
import type {EntryGroup, Objects} from '../repository/objects.js'
import type {LocalWrite, RefChange, Transaction, WriteOptions} from '../repository/transaction.js'
import type {Commit, CommitQueue} from './commit-queue.js'
import {removeAbandonedScratch, Scratch} from './disk/scratch.js'
import {Staging} from './disk/staging.js'
import type {IndexedJournal} from './index/indexed-journal.js'
import {StoreObjects} from './index/objects.js'
import {packFault} from './repair/check.js'

/** After this many entries the packs so far go into the store, which bounds memory and the time under the lock. */
const STAGED_ENTRIES = 32_768
/** Remembering what was found spares the commit a second look-up, and beyond this is not worth the memory. */
const REMEMBERED_IDS = 65_536

/**
 * One writer's work on the store. Whenever it relies on an entry that is already there, it holds that entry's pack,
 * under the store lock, and gc leaves held packs alone.
 */
export class StoreTransaction implements Transaction, LocalWrite {
  readonly local = this
  readonly objects: Objects
  readonly #journal: IndexedJournal
  readonly #options: WriteOptions
  readonly #queue: CommitQueue | undefined
  readonly #staging: Staging
  readonly #added = new Set<ObjectId>()
  /** For each pack met so far: true if it is held, false if it is damaged. */
  readonly #packs = new Map<string, boolean>()
  /** Objects found whole in held packs, in the index's build `#build`. */
  readonly #whole = new Set<ObjectId>()
  #build: number | undefined
  readonly #caches = new Map<string, Uint8Array>()
  #scratch: Scratch | undefined
  /** Held packs that may have been damaged since they were written, and have yet to be verified. */
  readonly #toVerify = new Set<string>()
  /** The packs that readers had flagged for recheck when this write first held one. */
  #flagged: ReadonlySet<string> | undefined

  constructor(journal: IndexedJournal, options: WriteOptions, queue?: CommitQueue) {
    this.#queue = queue
    this.#journal = journal
    this.#options = options
    this.#build = journal.build
    this.#staging = new Staging(
      async () => (this.#scratch ?? (await this.#writeLocked(() => this.#openScratch()))).packs,
      options.encoder,
    )
    const stored = new StoreObjects(journal, {
      locateStaged: (id) => this.#staging.locations.get(id),
      stagedDirectory: (pack) =>
        this.#staging.packs.some(({name}) => name === pack) ? this.#scratch!.packs : undefined,
    })
    this.objects = {
      readFrames: (ids) => stored.readFrames(ids),
      find: (ids) =>
        this.#holding(async (hold) => {
          const found = await stored.find(ids)
          return found.map((entry, i) => (entry && (this.#added.has(ids[i]!) || hold(entry.pack)) ? entry : undefined))
        }),
    }
  }

  async missing(ids: readonly ObjectId[]): Promise<Set<ObjectId>> {
    const unadded = ids.filter((id) => !this.#added.has(id))
    const missing = await this.#holding((hold) => {
      const {index} = this.#journal
      return new Set(unadded.filter((id) => !index.isWhole(id, (pack) => hold(pack) && !index.pack(pack)!.suspect)))
    })
    for (const id of unadded) if (!missing.has(id) && this.#whole.size < REMEMBERED_IDS) this.#whole.add(id)
    return missing
  }

  async add(id: ObjectId, bytes: Uint8Array, group: EntryGroup): Promise<void> {
    if (this.#added.has(id)) return
    this.#added.add(id)
    await this.#staging.packer.add(id, bytes, group)
    if (this.#added.size >= STAGED_ENTRIES) await this.#commitPacks()
  }

  async addFrame(frame: Uint8Array, entries: readonly PackEntry[]): Promise<void> {
    for (const {id} of entries) this.#added.add(id)
    await this.#staging.packer.addFrame(frame, entries)
    if (this.#added.size >= STAGED_ENTRIES) await this.#commitPacks()
  }

  /** Commits the packs so far, without a ref. */
  async #commitPacks(): Promise<void> {
    await this.#staging.flush()
    await this.#writeLocked(() => {
      const ids = [...this.#added]
      this.#append(this.#recordOf([]))
      // Another writer may have stored some of them first, in which case its packs are the ones to hold.
      for (const added of ids) this.#journal.index.isWhole(added, this.#hold)
      this.#journal.releaseFreePages()
      this.#journal.reopenIndex()
    })
  }

  async flush(): Promise<number> {
    await this.#staging.flush()
    return this.#staging.packer.contentBytes
  }

  saveCache(path: string, bytes: Uint8Array): void {
    this.#caches.set(path, bytes)
  }

  async commit(changes: readonly RefChange[]): Promise<boolean> {
    await this.#staging.flush()
    for (;;) {
      const {build} = this.#journal
      if (build !== this.#build) this.#whole.clear()
      this.#build = build
      await this.#requireWholeRoots(changes)
      const attempt = {isOutdated: false}
      const committed = await this.#commitPlanned((earlier) => {
        attempt.isOutdated = this.#journal.build !== build
        return attempt.isOutdated ? undefined : this.#plan(changes, earlier)
      })
      if (!attempt.isOutdated) return committed
    }
  }

  get metDamage(): boolean {
    return [...this.#packs].some(([pack, held]) => !held || this.#journal.index.pack(pack)?.suspect)
  }

  quarantineDamage(): Promise<boolean> {
    return this.#verifyPacks([...this.#packs.keys()])
  }

  /** Verifies these packs, and quarantines the damaged ones. Returns whether there were any. */
  async #verifyPacks(packs: readonly string[]): Promise<boolean> {
    if (packs.length === 0) return false
    const meter = new Meter(this.#options, 'checking', 'bytes')
    const damaged: string[] = []
    for (const pack of packs) {
      if (await packFault(this.#journal, pack, meter)) damaged.push(pack)
      else this.#journal.packs.markIntact(pack)
    }
    if (damaged.length > 0) await this.#writeLocked(() => this.#journal.append([{suspects: damaged}]))
    for (const pack of packs) if (this.#toVerify.delete(pack)) this.#journal.rechecks.remove(pack)
    return damaged.length > 0
  }

  async close(): Promise<void> {
    await this.#staging.close()
    this.#scratch?.close()
    this.#scratch = undefined
  }

  /** Walks the roots that these changes introduce, holding all they reach, so that the lock need not be held for it. */
  async #requireWholeRoots(changes: readonly RefChange[]): Promise<void> {
    const roots = new Map<string, TypedLink>()
    const nameOf = ({kind, id, size}: TypedLink): string => `${kind} ${id} ${size}`
    for (const {key, expect, content} of changes) {
      const current = this.#journal.index.ref(key)
      const kept = new Set(current?.generation === expect ? current.content?.roots.map(nameOf) : [])
      for (const root of content?.roots ?? []) {
        if (!kept.has(nameOf(root))) roots.set(nameOf(root), root)
      }
    }
    if (roots.size === 0) return
    await new Reachability(this.objects, this.#whole).requireWhole(roots.values(), this.#options)
    if (!this.metDamage) return
    // What lies in a damaged pack is stored afresh if it can still be read, and otherwise stops the write.
    const untrusted = {...controlOf(this.#options), trusted: false, phase: 'restoring'}
    await copyObjects(this.objects, [...roots.values()], this, untrusted)
    await this.#staging.flush()
  }

  /** The record of the changes, unless a ref has another generation than expected. Needs the write lock. */
  #plan(changes: readonly RefChange[], earlier: ReadonlyMap<string, Ref>): JournalRecord | undefined {
    const {index} = this.#journal
    const refs = new Map<string, Ref>()
    for (const {key, expect, content} of changes) {
      const generation = (refs.get(key) ?? earlier.get(key) ?? index.ref(key))?.generation ?? 0
      if (expect !== 'any' && expect !== generation) return undefined
      refs.set(key, {key, generation: generation + 1, content})
    }
    for (const [pack, held] of this.#packs) {
      if (held && !index.pack(pack)) throw corrupt(`Pack ${pack} was lost while this write relied on it`)
    }
    return this.#recordOf([...refs.values()])
  }

  #recordOf(refs: Ref[]): JournalRecord {
    const damaged = [...this.#packs].filter(([, held]) => !held).map(([pack]) => pack)
    return {packs: [...this.#staging.packs], suspects: damaged, refs}
  }

  /** Commits the record that `plan` gives under the write lock, and returns whether it gave one. */
  async #commitPlanned(plan: Commit['plan']): Promise<boolean> {
    if (!this.#queue) {
      return this.#writeLocked(() => {
        const record = plan(new Map())
        if (record) this.#append(record)
        return record !== undefined
      })
    }
    const commit = {plan, signal: this.#options.signal, scratch: this.#scratch?.packs, caches: this.#caches}
    const committed = await this.#queue.add(commit)
    if (committed) this.#forgetCommitted()
    return committed
  }

  /** Writes packs, then journal, then index, so that a crash at any point leaves at worst unreferenced packs. */
  #append(record: JournalRecord): void {
    if (this.#scratch) this.#journal.packs.adopt(this.#scratch.packs, this.#staging.packs)
    this.#journal.append([record], this.#caches)
    this.#forgetCommitted()
  }

  #forgetCommitted(): void {
    this.#staging.clear()
    this.#added.clear()
    this.#caches.clear()
  }

  /**
   * Runs `look` without the lock, as if the packs that it meets for the first time were held, and then holds them under
   * the lock. It looks again there if one cannot be held, or if the index has changed meanwhile.
   */
  async #holding<T>(look: (hold: (pack: string) => boolean) => T | Promise<T>): Promise<T> {
    const [unmet, before] = [new Set<string>(), this.#indexVersion()]
    const result = await look((pack) => this.#packs.get(pack) ?? unmet.add(pack).size > 0)
    if (unmet.size === 0) return result
    const held = await this.#writeLocked(() => {
      const stands = before !== undefined && before === this.#indexVersion() && [...unmet].every(this.#hold)
      return stands ? result : look(this.#hold)
    })
    return (await this.#verifyPacks([...this.#toVerify])) ? this.#holding(look) : held
  }

  /** Text that changes whenever the index does. An index that is partly in memory has none. */
  #indexVersion(): string | undefined {
    const {build, index} = this.#journal
    return build === undefined ? undefined : JSON.stringify([build, index.position])
  }

  /** Keeps gc away from a pack. Returns false if its file is missing or of the wrong size. Needs the write lock. */
  readonly #hold = (pack: string): boolean => {
    if (!this.#packs.has(pack)) {
      const {packs, index, rechecks} = this.#journal
      const file = packs.stat(pack)
      const isPresent = file !== undefined && file.size === index.pack(pack)?.size
      if (isPresent) this.#openScratch().hold(pack)
      this.#packs.set(pack, isPresent)
      this.#flagged ??= new Set(rechecks.list())
      if (isPresent && !index.pack(pack)!.suspect && (!file.isMarked || this.#flagged.has(pack)))
        this.#toVerify.add(pack)
    }
    return this.#packs.get(pack)!
  }

  #openScratch(): Scratch {
    if (!this.#scratch) removeAbandonedScratch(this.#journal.packs)
    return (this.#scratch ??= new Scratch(this.#journal.packs))
  }

  #writeLocked<T>(work: () => T | Promise<T>): Promise<T> {
    return this.#journal.writeLocked(this.#options.signal, work)
  }
}

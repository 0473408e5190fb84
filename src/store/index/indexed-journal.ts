import {hasCode, ifPossible, type SfaError} from '../../base/error.js'
import {damagedJournal, joinRecords, type JournalRecord} from '../../format/storage/journal.js'
import {Journal, type Position} from '../disk/journal.js'
import {type Layout, requireKnownFeatures} from '../disk/layout.js'
import {StoreLock} from '../disk/locks.js'
import {PackFiles} from '../disk/pack-files.js'
import {RecheckMarkers} from '../disk/recheck-markers.js'
import {isOutOfSpace, keepReserve, withReserve} from '../disk/reserve.js'
import {Connection} from './connection.js'
import {JournalState} from './journal-state.js'
import {damagedIndex, Database} from './lmdb.js'
import {StoreIndex} from './store-index.js'
import {Overlay, type Table, withFallback} from './table.js'
import {requireOwnPacks, writePacksWatermark} from './watermark.js'

/** A refresh may be for one ref, or for a page of them. */
const LOOKUPS_PER_REFRESH = 32
/** A new index with more refs than this gets them in a transaction of their own. */
const MANY_REFS = 10_000

/** Stat caches to save, by the path that was pushed. An undefined value deletes one. */
export type Caches = Iterable<[path: string, value: Uint8Array | undefined]>

/** What reads are answered from: `index`, which is kept in `table`, and covers the journal up to `end`. */
interface View {
  table: Table
  index: StoreIndex
  end?: Position
  /** Why a pack in a later format was left out of the index, if one was. Only a reader leaves one out. */
  unsupported?: SfaError
}

/** How the view stands to the journal. `stamp` is the journal file's stamp when the two last agreed. */
type State =
  /** The journal must be read before the next operation. Only reads that are under way go on with this view. */
  | (View & {name: 'stale'; stamp?: undefined})
  /** Some or all of the journal was replayed into memory: by a reader, or because LMDB could not be written. */
  | (View & {name: 'replayed'; stamp: string})
  /** LMDB has the whole journal, but the file may still end in a torn or unsynced record. */
  | (View & {name: 'persisted'; stamp: string})
  /** LMDB has the whole journal, and a writer has done crash recovery, so the next one can append at once. */
  | (View & {name: 'recovered'; stamp: string})

/**
 * The store's journal, with an index that is kept in step with it. The journal is the truth, so whatever LMDB lacks is
 * replayed from it: into LMDB by a writer, and into memory by a reader or when LMDB cannot be written.
 */
export class IndexedJournal {
  readonly layout: Layout
  readonly packs: PackFiles
  readonly rechecks: RecheckMarkers
  readonly lock: StoreLock
  readonly lmdb: Connection
  readonly #file: Journal
  #state: State
  /** Whether `appendInBackground` is under way. Reads go on meanwhile with what was committed before. */
  #isAppending = false

  constructor(layout: Layout) {
    this.layout = layout
    this.packs = new PackFiles(layout.packs)
    this.rechecks = new RecheckMarkers(layout.root)
    this.lmdb = new Connection(layout.root)
    this.lock = new StoreLock(layout, () => this.lmdb.closeRetired())
    this.#file = new Journal(layout.root)
    this.#state = {name: 'stale', ...this.#viewOf(new Overlay())}
  }

  /** The index as of the last refresh or lock. It must not be kept across an `await`. */
  get index(): StoreIndex {
    return this.#state.index
  }

  /** Throws if a pack in a later format was left out of the index, so that what the index lacks may yet be stored. */
  requireAllIndexed(): void {
    if (this.#state.unsupported) throw this.#state.unsupported
  }

  /** Whether LMDB has everything, rather than some of it being in memory. */
  get isPersisted(): boolean {
    return this.#state.name === 'persisted' || this.#state.name === 'recovered'
  }

  /** Changes when the index has been built anew, which may choose another copy of an object that is stored twice. */
  get build(): number | undefined {
    return this.isPersisted ? this.lmdb.build : undefined
  }

  /** Brings a reader up to date. It takes the lock only if the journal has changed, and no snapshot will do. */
  async refresh(signal?: AbortSignal): Promise<void> {
    if (this.#isAppending) return
    if (this.#file.stamp() !== this.#state.stamp && !this.#takeSnapshot())
      await this.readLocked(signal, () => undefined)
    this.limitMemory(LOOKUPS_PER_REFRESH)
  }

  /** Counts look-ups, and frees LMDB's pages when they take too much memory. Like an `await`, it may show newer commits. */
  limitMemory(lookups = 1): void {
    const {database} = this.lmdb
    if (!this.#isAppending && database?.budget.spend(lookups)) this.lock.ifFree(() => database.unmap())
  }

  /** Runs `read` with the index up to date and no writer active. It changes nothing in the store. */
  readLocked<T>(signal: AbortSignal | undefined, read: () => T): Promise<T> {
    return this.lock.hold(signal, () => {
      this.#catchUp('read')
      return read()
    })
  }

  /** Runs `work` as the store's only writer, with the index up to date. With `rebuild`, the old LMDB is not even opened. */
  writeLocked<T>(signal: AbortSignal | undefined, work: () => T | Promise<T>, rebuild = false): Promise<T> {
    this.lock.requireWritable()
    return this.lock.hold(signal, () => {
      requireKnownFeatures(this.layout)
      if (!rebuild) requireOwnPacks(this.layout, this.#file)
      this.#catchUp(rebuild ? 'rebuild' : 'write')
      if (rebuild) writePacksWatermark(this.layout, this.#state.end!)
      return work()
    })
  }

  /** Has a child process read all of LMDB. If it is damaged, later reads use the journal alone, and a write rebuilds it. */
  checkIndex(signal?: AbortSignal): Promise<SfaError | undefined> {
    return this.lock.hold(signal, () => {
      const fault = this.lock.isWritable ? Database.fault(this.lmdb.directory) : undefined
      if (fault) this.#unload()
      this.lmdb.isDamaged = fault !== undefined
      return fault
    })
  }

  /** Goes on with the journal alone, until the next write rebuilds the index. */
  discardIndex(signal?: AbortSignal): Promise<void> {
    return this.lock.hold(signal, () => {
      if (this.lock.isWritable) Database.discard(this.lmdb.directory)
      this.#unload()
      this.#catchUp('read')
    })
  }

  /** Commits `records` atomically, with one sync. Needs the write lock, and the records' packs already in place. */
  append(records: readonly JournalRecord[], caches: Caches = []): void {
    const {root} = this.layout
    const record = joinRecords(records)
    const write = (): Position => this.#file.append(this.#state.end!, record)
    if (record.packs?.length) keepReserve(root)
    const end = record.packs?.length ? write() : withReserve(root, write)
    writePacksWatermark(this.layout, end)
    this.#advance(new JournalState().add(record), end, caches)
  }

  /** As `append`, with the syncs of the journal and of LMDB on other threads. */
  async appendInBackground(records: readonly JournalRecord[], caches: Caches): Promise<void> {
    const record = joinRecords(records)
    if (record.packs?.length) keepReserve(this.layout.root)
    this.#isAppending = true
    try {
      const end = await this.#file.appendInBackground(this.#state.end!, record).catch((error: unknown) => {
        if (!isOutOfSpace(error)) throw error
        // That may use the reserve.
        this.append(records, caches)
      })
      if (!end) return
      writePacksWatermark(this.layout, end)
      const changes = new JournalState().add(record)
      if (!(await this.#tryPersistInBackground(changes, end, caches))) this.#advance(changes, end, caches)
    } finally {
      this.#isAppending = false
    }
  }

  /** Adds the indexed records after `from` to each of `states`, and returns their end. Needs the lock, or that no gc runs. */
  readInto(states: JournalState[], from = this.#file.start()): Position {
    return this.#file.read(from, (record) => states.forEach(({add}) => add(record)), this.#state.end!.offset)
  }

  /** The whole state of the store, read from the journal and not from the index. It needs what `readInto` does. */
  readState(end = this.#state.end!): JournalState {
    const state = new JournalState()
    this.#file.read(this.#file.start(), state.add, end.offset)
    return state
  }

  /** Replaces the journal with a new generation that holds only `state`. Needs the write lock. */
  compact(state: JournalState, rebuild: boolean, caches: Caches): void {
    const header = {journal: 1, store: this.layout.id, generation: this.#state.end!.generation + 1}
    const end = this.#file.replace(header, state.snapshot())
    writePacksWatermark(this.layout, end)
    if (rebuild) this.#rebuild(state, end, caches)
    else this.#advance(new JournalState(), end, caches)
  }

  /**
   * Makes an empty LMDB commit. LMDB reuses the pages that one commit has freed only after the next, so without this,
   * large commits in a row leave three copies of the index in its file instead of two. Needs the write lock.
   */
  releaseFreePages(): void {
    this.#advance(new JournalState(), this.#state.end!, [])
  }

  /** Closes LMDB and opens it again, which alone frees the pages that it has mapped or written. Needs the write lock. */
  reopenIndex(): void {
    if (!this.isPersisted) return
    this.lmdb.closeNow()
    this.#unload()
    try {
      this.#catchUp('write')
    } catch {
      // Readers are under way, and would take an empty index for an empty store.
      this.lmdb.build++
      this.#replayAll(this.#state.end!)
    }
  }

  /** Closing LMDB needs the lock. A process that was interrupted, or gives up on the lock's holder, leaves it open. */
  async close(): Promise<void> {
    for (const signal of this.lock.closingSignals()) {
      if (!this.lmdb.isOpen) return
      await this.lock.hold(signal, this.#unload).catch((error: unknown) => {
        if (!hasCode(error, 'interrupted', 'unavailable')) throw error
      })
    }
  }

  /**
   * Reads LMDB as it is, while a writer has the lock. A writer updates LMDB and its watermark before it reports a commit,
   * so a snapshot that has reached the watermark lacks none that was reported. Returns whether there is such a one.
   */
  #takeSnapshot(): boolean {
    if (!this.isPersisted || !this.lock.isTaken) return false
    const {position: reported, isBehind} = Database.watermark(this.lmdb.directory) ?? {}
    const end = ifPossible(() => this.#readLmdbPosition())
    if (isBehind || !end || end.generation !== reported?.generation || end.offset < reported.offset) return false
    this.#state = {name: 'persisted', stamp: '', ...this.#viewOf(this.lmdb.database!), end}
    return true
  }

  /** Brings the index to the journal's end, by the steps under "Recovery" in docs/format.md. Needs the lock. */
  #catchUp(purpose: 'read' | 'write' | 'rebuild'): void {
    const isCurrent = this.#file.stamp() === this.#state.stamp
    const isReplaced = this.lmdb.database?.isReplaced ?? false
    const isReady = purpose === 'read' || (purpose === 'write' && this.#state.name === 'recovered')
    if (isCurrent && !isReplaced && isReady) return
    this.#markStale()

    if (this.#file.header().store !== this.layout.id)
      throw damagedJournal('it belongs to another store', 'Restore it from a backup.')
    const watermark = Database.watermark(this.lmdb.directory)
    if (watermark) this.#file.requireContains(watermark.position)
    const writes = purpose !== 'read'
    const usable = purpose === 'rebuild' || this.lmdb.isDamaged ? undefined : this.#indexedPosition(isReplaced)
    const indexed = writes && !this.lmdb.database?.isUntouched ? undefined : usable

    const tail = new JournalState()
    const end = this.#file.read(indexed ?? this.#file.start(), tail.add)
    if (writes && (indexed?.offset !== end.offset || this.#file.size() > end.offset)) this.#file.recover(end)

    if (indexed?.offset === end.offset) this.#enter(writes ? 'recovered' : 'persisted', this.lmdb.database!, end)
    else if (!writes) this.#replay(new Overlay(indexed && this.lmdb.database), tail, end, true)
    else if (indexed) this.#update(tail, end, [])
    else this.#rebuild(tail, end, [])
  }

  /** How far LMDB is into the journal's present generation, if at all. */
  #indexedPosition(reopen: boolean): Position | undefined {
    // LMDB needs to write its lock file even to be read.
    if ((reopen || !this.lmdb.database) && this.lock.isWritable) this.lmdb.open()
    let position: Position | undefined
    try {
      position = this.#readLmdbPosition()
    } catch (error) {
      if (!hasCode(error, 'corrupt')) throw error
      this.lmdb.markDamaged()
    }
    if (position) this.#file.requireContains(position)
    return position?.generation === this.#file.start().generation ? position : undefined
  }

  #readLmdbPosition(): Position | undefined {
    const {database} = this.lmdb
    database?.refresh()
    return database && new StoreIndex(database, this.packs).position
  }

  /** Indexes changes that are already durable in the journal, so a failure to write LMDB is no failure of the caller's. */
  #advance(changes: JournalState, end: Position, caches: Caches): void {
    if (this.isPersisted) this.#update(changes, end, caches)
    else this.#replay(this.#state.table, changes, end)
  }

  /** Applies `changes` to the open LMDB, or failing that in memory. */
  #update(changes: JournalState, end: Position, caches: Caches): void {
    if (this.#tryPersist(() => this.lmdb.database!, changes, end, caches)) return
    try {
      // After some failed writes LMDB refuses to be read too. Replaying no changes would read nothing, and not find out.
      if (!this.#readLmdbPosition()) throw damagedIndex()
      this.#replay(new Overlay(this.lmdb.database), changes, end)
    } catch {
      this.#replayAll(end)
    }
  }

  /** Builds a new LMDB from the whole `state`, or failing that an index in memory. */
  #rebuild(state: JournalState, end: Position, caches: Caches): void {
    const earlier = this.lmdb.database
    this.#markStale()
    if (this.#tryPersist(() => this.lmdb.create(), state, end, caches, earlier)) return
    // The new LMDB is empty, and may refuse to be read.
    this.lmdb.retire()
    this.#replay(new Overlay(), state, end)
  }

  #tryPersist(open: () => Database, changes: JournalState, end: Position, caches: Caches, earlier?: Table): boolean {
    try {
      const database = open()
      const index = new StoreIndex(database, this.packs)
      const isNew = index.position === undefined
      function* change(): Generator<void> {
        // gc's entries lie all over a large index, and each takes a page of its own until it is committed.
        const mayPause = !isNew && changes.dropped.size > 0
        for (const count of index.applyPacks(changes)) if (mayPause && database.budget.spend(count)) yield
        if (isNew && changes.refs.size > MANY_REFS) yield
        index.applyRest(changes, end)
        if (earlier) index.inherit(earlier)
        for (const [path, value] of caches) index.setCache(path, value)
      }
      database.write(end, change())
    } catch {
      ifPossible(() => Database.markBehind(this.lmdb.directory))
      return false
    }
    this.#enter('recovered', this.lmdb.database!, end)
    return true
  }

  async #tryPersistInBackground(changes: JournalState, end: Position, caches: Caches): Promise<boolean> {
    const {database} = this.lmdb
    if (!database || !this.isPersisted) return false
    const rows = ifPossible(() => {
      const overlay = new Overlay(database)
      const index = new StoreIndex(overlay, this.packs)
      index.apply(changes, end)
      for (const [path, value] of caches) index.setCache(path, value)
      return overlay
    })
    // A read may meet damage meanwhile, and give the database up.
    if (!rows || !(await database.writeInBackground(end, rows)) || database !== this.lmdb.database) return false
    this.#enter('recovered', database, end)
    return true
  }

  /** Applies `changes` in memory. A pack in a later format stops a writer, whose gc must know every entry. */
  #replay(overlay: Table, changes: JournalState, end: Position, isReader = false): void {
    try {
      const unsupported = new StoreIndex(overlay, this.packs).apply(changes, end, {
        lenient: isReader,
        withPostings: false,
      })
      this.#enter('replayed', overlay, end, unsupported)
    } catch (error) {
      if (!hasCode(error, 'corrupt') || this.lmdb.isDamaged || !this.lmdb.database) throw error
      this.lmdb.markDamaged()
      this.#replayAll(end, isReader)
    }
  }

  /** Gives up LMDB, and indexes the whole journal in memory. */
  #replayAll(end: Position, isReader = false): void {
    const state = this.readState(end)
    this.lmdb.retire()
    this.#markStale()
    this.#replay(new Overlay(), state, end, isReader)
  }

  #enter(name: Exclude<State['name'], 'stale'>, table: Table, end: Position, unsupported?: SfaError): void {
    this.#state = {name, stamp: this.#file.stamp(), ...this.#viewOf(table), end, unsupported}
  }

  #markStale(): void {
    this.#state = {...this.#state, name: 'stale', stamp: undefined}
  }

  readonly #unload = (): void => {
    this.lmdb.retire()
    this.#state = {name: 'stale', ...this.#viewOf(new Overlay()), end: this.#state.end}
  }

  /** A read that meets damage in LMDB goes on with the journal. It may not hold the lock, so the result counts as stale. */
  #viewOf(table: Table): View {
    const replace = (): Table => {
      if (this.#state.table === table) {
        this.lmdb.markDamaged()
        this.#replayAll(this.#file.read(this.#file.start(), () => undefined))
        this.#markStale()
      }
      return this.#state.table
    }
    return {table, index: new StoreIndex(withFallback(table, replace), this.packs)}
  }
}

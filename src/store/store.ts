import {openSync, statSync} from 'node:fs'
import {join, resolve} from 'node:path'
import {SfaError} from '../base/error.js'
import {randomHex} from '../compute/hash.js'
import type {LiveRef, Ref} from '../format/storage/ref.js'
import type {Query} from '../format/storage/search-terms.js'
import {lacksObjects} from '../objects/known-damage.js'
import type {Control} from '../platform/control.js'
import {ifPresent, removeFile} from '../platform/disk.js'
import {defaultStorePath} from '../platform/settings/directories.js'
import {setting} from '../platform/settings/settings.js'
import type {Objects} from '../repository/objects.js'
import type {
  Candidate,
  CollectOptions,
  Fault,
  LocalStore,
  Quarantined,
  RebuiltIndex,
  Repository,
  Usage,
} from '../repository/repository.js'
import type {WriteOptions} from '../repository/transaction.js'
import {CommitQueue} from './commit-queue.js'
import {createLayout, readLayout, repairLayout} from './disk/layout.js'
import {requireWriteAccess} from './disk/write-access.js'
import {collectGarbage} from './gc/collect.js'
import {IndexedJournal} from './index/indexed-journal.js'
import {lmdbFiles} from './index/lmdb.js'
import {StoreObjects} from './index/objects.js'
import type {RefPage, StoreIndex} from './index/store-index.js'
import type {StoreOptions} from './options.js'
import {checkFiles} from './repair/check.js'
import {rebuildIndex} from './repair/reindex.js'
import {quarantine} from './repair/repair.js'
import {StoreTransaction} from './transaction.js'

const FIRST_PAGE = 32
const LARGEST_PAGE = 4096
const SEARCH_PAGE = 64
const OVERHEAD_FILES = ['format', 'journal', 'reserve', 'index/witness']

/** The repository on this machine. Until its first write it need not exist, and reads as empty. */
export class Store implements Repository, LocalStore {
  readonly location: string
  readonly traits = {isTrusted: true, isIndexed: true, hasMaps: false, hasPointers: false, isShared: false}
  readonly local = this
  readonly traffic = {uploadedBytes: 0, downloadedBytes: 0}
  readonly #packs: string | undefined
  /** Shared by all the handles that `withSignal` makes. */
  readonly #shared: {journal?: IndexedJournal; groupsCommits?: true; commits?: CommitQueue}
  readonly #signal: AbortSignal | undefined
  readonly #packsRead = new Set<string>()

  constructor(
    {path = defaultStorePath(), artifactDir = setting('SFA_ARTIFACT_DIR')}: StoreOptions,
    shared = {},
    signal?: AbortSignal,
  ) {
    this.#shared = shared
    this.#signal = signal
    if (path === '') throw new SfaError('usage', "The store's path is empty")
    this.location = resolve(path)
    this.#packs = artifactDir ? resolve(artifactDir) : undefined
    if (ifPresent(() => statSync(this.location))?.isDirectory() === false) {
      throw new SfaError('usage', `${this.location} is not a directory, so it cannot be a store`)
    }
  }

  async close(): Promise<void> {
    await this.#shared.journal?.close()
  }

  get id(): string | undefined {
    return this.#attach()?.layout.id
  }

  identify(): Promise<string | undefined> {
    return Promise.resolve(this.id)
  }

  get privatePaths(): string[] {
    return [this.location, this.#attach()?.layout.packs ?? this.#packs ?? this.location]
  }

  async readRef(key: string): Promise<Ref | undefined> {
    return (await this.#current())?.index.ref(key)
  }

  withSignal(signal: AbortSignal | undefined): Repository {
    return new Store({path: this.location, artifactDir: this.#packs ?? ''}, this.#shared, signal)
  }

  async readAlias(alias: string): Promise<LiveRef | undefined> {
    const [first] = (await this.#current())?.index.aliases(alias, undefined, 1) ?? []
    return first?.cursor === alias ? first.ref : undefined
  }

  listRefs(prefix: string, start?: string): AsyncIterable<LiveRef> {
    return this.#pages(start, (index, after, limit) => index.refs(prefix, after, limit))
  }

  findRefs(prefix: string, start?: string): AsyncIterable<LiveRef> {
    return this.#pages(start, (index, after, limit) => index.aliases(prefix, after, limit))
  }

  async *searchVersions(query: Query, after: string): AsyncGenerator<Candidate> {
    for (;;) {
      const page = (await this.#current())?.index.search(query, after, SEARCH_PAGE) ?? []
      yield* page
      if (page.length < SEARCH_PAGE) return
      after = page.at(-1)!.cursor
    }
  }

  async objects(refs: readonly LiveRef[]): Promise<Objects> {
    return new StoreObjects(await this.#current(), {packsRead: this.#packsRead, refs})
  }

  /** A store checks a flagged pack when a write comes to rely on it, so this begins one. */
  async hasKnownDamage(ref: LiveRef, control: Control): Promise<boolean> {
    const transaction = await this.begin(control)
    try {
      return (await lacksObjects(() => transaction.objects, ref, control)) || transaction.metDamage
    } finally {
      await transaction.close()
    }
  }

  flagForRecheck(): Promise<void> {
    for (const pack of this.#packsRead) this.#shared.journal?.rechecks.add(pack)
    this.#shared.journal?.lmdb.flagForRecheck()
    return Promise.resolve()
  }

  requireWritable(): void {
    const journal = this.#attach()
    if (journal) requireWriteAccess(journal.layout)
  }

  async begin(options: WriteOptions = {}): Promise<StoreTransaction> {
    if (!this.#attach()) {
      const layout = await createLayout(this.location, this.#packs, options.signal)
      this.#shared.journal ??= new IndexedJournal(layout)
    }
    this.requireWritable()
    const journal = this.#shared.journal!
    const queue = this.#shared.groupsCommits && (this.#shared.commits ??= new CommitQueue(journal))
    return journal.writeLocked(options.signal, () => new StoreTransaction(journal, options, queue))
  }

  groupCommits(): void {
    this.#shared.groupsCommits = true
  }

  openNamelessFile(): number {
    const path = join(this.#existing().layout.packs, `.${randomHex(8)}.tmp`)
    const fd = openSync(path, 'wx+', 0o600)
    removeFile(path)
    return fd
  }

  async readCache(path: string): Promise<Uint8Array | undefined> {
    return (await this.#current())?.index.cache(path)
  }

  async collectGarbage(options: CollectOptions): Promise<number> {
    const journal = this.#attach()
    return journal ? collectGarbage(journal, options) : 0
  }

  async checkFiles(control: Control): Promise<Fault[]> {
    const journal = this.#attach()
    return journal ? checkFiles(journal, control) : []
  }

  async quarantine(control: Control): Promise<Quarantined> {
    const layoutFaults = await repairLayout(this.location, this.#packs, control.signal)
    const {faults, packs} = await quarantine(this.#existing(), control)
    return {faults: [...layoutFaults, ...faults], packs}
  }

  async usage(): Promise<Usage> {
    const packs = (await this.#current())?.index.packs() ?? []
    const files = [
      ...OVERHEAD_FILES.map((file) => join(this.location, file)),
      ...lmdbFiles(join(this.location, 'index')),
    ]
    const sizes = files.map((path) => ifPresent(() => statSync(path))?.size ?? 0)
    return {
      packs: packs.length,
      packBytes: packs.reduce((sum, {size}) => sum + size, 0),
      overheadBytes: sizes.reduce((sum, size) => sum + size),
    }
  }

  async rebuildIndex(control: Control): Promise<RebuiltIndex> {
    return rebuildIndex(this.#existing(), control)
  }

  #existing(): IndexedJournal {
    const journal = this.#attach()
    if (!journal) throw new SfaError('not-found', `There is no store at ${this.location}`)
    return journal
  }

  /** The store's journal, or undefined while there is no store. Another process may create it at any time. */
  #attach(): IndexedJournal | undefined {
    const layout = this.#shared.journal ? undefined : readLayout(this.location, this.#packs)
    if (layout) this.#shared.journal = new IndexedJournal(layout)
    return this.#shared.journal
  }

  /** As `#attach`, with the index up to date. */
  async #current(): Promise<IndexedJournal | undefined> {
    const journal = this.#attach()
    await journal?.refresh(this.#signal)
    return journal
  }

  /** Reads a page at a time, so that no LMDB transaction stays open while the caller works. */
  async *#pages(
    start: string | undefined,
    read: (index: StoreIndex, after: string | undefined, limit: number) => RefPage,
  ): AsyncGenerator<LiveRef> {
    for (let after = start, limit = FIRST_PAGE; ; limit = Math.min(4 * limit, LARGEST_PAGE)) {
      const journal = await this.#current()
      const page = journal ? read(journal.index, after, limit) : []
      for (const {ref} of page) yield ref
      if (page.length < limit) return
      after = page.at(-1)!.cursor
    }
  }
}

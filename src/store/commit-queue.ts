import type {JournalRecord} from '../format/storage/journal.js'
import type {Ref} from '../format/storage/ref.js'
import {syncDirectoryInBackground} from '../platform/disk.js'
import type {PackFiles} from './disk/pack-files.js'
import type {IndexedJournal} from './index/indexed-journal.js'

/** One writer's commit. */
export interface Commit {
  signal: AbortSignal | undefined
  /** Called under the write lock, with the refs that its group has changed so far. Undefined withdraws the commit. */
  plan: (earlier: ReadonlyMap<string, Ref>) => JournalRecord | undefined
  /** Where the record's packs are. */
  scratch: PackFiles | undefined
  caches: ReadonlyMap<string, Uint8Array>
}

interface Waiting extends Commit {
  resolve: (isCommitted: boolean) => void
  reject: (error: unknown) => void
}

/** Commits for a process with many writers. Those that wait together share one journal record, and so its syncs. */
export class CommitQueue {
  readonly #journal: IndexedJournal
  readonly #waiting: Waiting[] = []
  #isRunning = false

  constructor(journal: IndexedJournal) {
    this.#journal = journal
  }

  /** Resolves once the commit's group is durable, to whether the commit is part of it. */
  add(commit: Commit): Promise<boolean> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({...commit, resolve, reject})
      if (!this.#isRunning) void this.#run()
    })
  }

  async #run(): Promise<void> {
    this.#isRunning = true
    for (let first; (first = this.#waiting.shift());) {
      const group = [first]
      try {
        const committed = await this.#journal.writeLocked(first.signal, () => {
          group.push(...this.#waiting.splice(0))
          return this.#commit(group)
        })
        for (const each of group) each.resolve(committed.has(each))
      } catch (error) {
        for (const {reject} of group) reject(error)
      }
    }
    this.#isRunning = false
  }

  /** Writes packs, then journal, then index, as a lone writer does. */
  async #commit(group: readonly Waiting[]): Promise<ReadonlyMap<Waiting, JournalRecord>> {
    const {packs} = this.#journal
    const records = new Map<Waiting, JournalRecord>()
    const refs = new Map<string, Ref>()
    for (const commit of group) {
      try {
        const record = commit.plan(refs)
        if (!record) continue
        if (commit.scratch) packs.moveIn(commit.scratch, record.packs ?? [])
        records.set(commit, record)
        for (const ref of record.refs ?? []) refs.set(ref.key, ref)
      } catch (error) {
        commit.reject(error)
      }
    }
    if (records.size === 0) return records
    if ([...records.values()].some((record) => record.packs?.length)) await syncDirectoryInBackground(packs.directory)
    const caches = [...records.keys()].flatMap((commit) => [...commit.caches])
    await this.#journal.appendInBackground([...records.values()], caches)
    return records
  }
}

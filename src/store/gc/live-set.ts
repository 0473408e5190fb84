import {corrupt, hasCode, SfaError} from '../../base/error.js'
import type {ObjectId} from '../../format/id.js'
import {GroupedIds} from '../../objects/entry-groups.js'
import {Reachability} from '../../objects/reachability.js'
import type {PackUse} from '../../objects/repack-policy.js'
import {Weigher} from '../../objects/weigher.js'
import {type Control, Meter} from '../../platform/control.js'
import type {EntryGroup} from '../../repository/objects.js'
import type {Position} from '../disk/journal.js'
import type {IndexedJournal} from '../index/indexed-journal.js'
import {JournalState} from '../index/journal-state.js'
import {StoreObjects} from '../index/objects.js'

/** A pack that was in the store when gc began, and what is known to be live in it. */
export interface Candidate extends PackUse {
  /** The numbers of its live entries among the live set's `GroupedIds`. */
  live: number[]
}

/** What gc has found to be needed. It only ever grows, and it takes its refs from the journal, not from the index. */
export class LiveSet {
  /** The store's packs, as of the last catch-up. Its refs are dropped once they are marked, since they take most memory. */
  readonly state = new JournalState()
  readonly candidates = new Map<string, Candidate>()
  #live = new GroupedIds()
  readonly #weigher = new Weigher()
  readonly #journal: IndexedJournal
  readonly #meter: Meter
  readonly #signal: AbortSignal | undefined
  #position: Position

  private constructor(journal: IndexedJournal, control: Control) {
    this.#journal = journal
    this.#signal = control.signal
    this.#meter = new Meter(control, 'marking', 'items')
    this.#position = journal.readInto([this.state])
    for (const [name, size] of this.state.packs) {
      const entries = journal.index.pack(name)?.entries ?? 0
      this.candidates.set(name, {name, size, entries, live: [], liveEntries: 0, liveBytes: 0})
    }
  }

  /** Marks a snapshot of the store without its lock, passing over the refs with `ignored` keys. */
  static async take(journal: IndexedJournal, control: Control, ignored?: ReadonlySet<string>): Promise<LiveSet> {
    await journal.refresh(control.signal)
    journal.requireAllIndexed()
    const liveSet = new LiveSet(journal, control)
    await liveSet.#mark(liveSet.state, ignored)
    for (const {name, size, live} of liveSet.candidates.values()) {
      // A dead pack may hold the last good copy of what this one has lost.
      if (live.length > 0 && journal.packs.size(name) !== size)
        throw gcStopped(corrupt(`Pack ${name} is missing or cut short`))
    }
    return liveSet
  }

  /** Marks what was committed since the last time. Under the store lock, the live set is then complete. */
  async catchUp(): Promise<void> {
    await this.#journal.refresh(this.#signal)
    const changes = new JournalState()
    this.#position = this.#journal.readInto([changes, this.state], this.#position)
    await this.#mark(changes)
  }

  /** Catches up for the last time, and frees the memory of the entries' ids. Only `state` and the packs' totals stay of use. */
  async finish(): Promise<void> {
    await this.catchUp()
    this.#live = new GroupedIds()
  }

  /** The live entries of these packs, and the group of each. */
  entriesOf(packs: readonly Candidate[]): Array<[ObjectId, EntryGroup]> {
    return packs.flatMap(({live}) => live.map((number) => this.#live.at(number)))
  }

  async #mark({refs}: JournalState, ignored?: ReadonlySet<string>): Promise<void> {
    const roots = Array.from(refs, ({key, content}) => (content && !ignored?.has(key) ? content.roots : [])).flat()
    this.state.refs.clear()
    try {
      for await (const reached of new Reachability(new StoreObjects(this.#journal)).walk(roots)) {
        for (const entry of reached) {
          if (!this.#live.add(entry)) continue
          const candidate = this.candidates.get(entry.stored.pack)
          if (!candidate) continue
          candidate.liveEntries = candidate.live.push(this.#live.size - 1)
          candidate.liveBytes += this.#weigher.weigh(entry.stored)
        }
        await this.#meter.advance(reached.length)
      }
    } catch (error) {
      throw hasCode(error, 'corrupt') ? gcStopped(error as SfaError) : error
    }
  }
}

function gcStopped(cause: SfaError): SfaError {
  return new SfaError('corrupt', `gc cannot tell what is still needed: ${cause.message}`, {
    details: cause.details,
    hint: 'Run `sfa repair`, then remove the versions that it cannot restore.',
    cause,
  })
}

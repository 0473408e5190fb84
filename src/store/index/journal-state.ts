import type {JournalRecord} from '../../format/storage/journal.js'
import type {Ref} from '../../format/storage/ref.js'
import {batches} from '../../platform/pipeline.js'

const REFS_PER_RECORD = 1000

/** The latest of each ref. They are kept as JSON, since gc holds all of a store's, and objects take twice the memory. */
class LatestRefs implements Iterable<Ref> {
  readonly #texts = new Map<string, string>()

  get size(): number {
    return this.#texts.size
  }

  set(ref: Ref): void {
    // V8 builds a long string from pieces, which take more room than a copy.
    this.#texts.set(ref.key, Buffer.from(JSON.stringify(ref)).toString())
  }

  clear(): void {
    this.#texts.clear()
  }

  *[Symbol.iterator](): Generator<Ref> {
    for (const text of this.#texts.values()) yield JSON.parse(text) as Ref
  }
}

/** The net effect of a run of journal records. From the journal's start, that is the whole state of the store. */
export class JournalState {
  readonly dropped = new Set<string>()
  /** The size of each pack that was added and not dropped again. */
  readonly packs = new Map<string, number>()
  readonly quarantined = new Set<string>()
  readonly refs = new LatestRefs()

  readonly add = ({dropped = [], packs = [], suspects = [], refs = []}: JournalRecord): this => {
    for (const name of dropped) {
      this.dropped.add(name)
      this.packs.delete(name)
      this.quarantined.delete(name)
    }
    for (const {name, size} of packs) this.packs.set(name, size)
    for (const name of suspects) this.quarantined.add(name)
    for (const ref of refs) this.refs.set(ref)
    return this
  }

  get packBytes(): number {
    return [...this.packs.values()].reduce((sum, size) => sum + size, 0)
  }

  /** The shortest journal with the same state. */
  *snapshot(): Generator<JournalRecord> {
    const packs = Array.from(this.packs, ([name, size]) => ({name, size}))
    yield {packs, suspects: [...this.quarantined].filter((name) => this.packs.has(name))}
    for (const refs of batches(this.refs, REFS_PER_RECORD)) yield {refs}
  }
}

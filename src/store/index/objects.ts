import type {ObjectId} from '../../format/id.js'
import type {LiveRef} from '../../format/storage/ref.js'
import {describeLocation, frameRequests, type Location} from '../../objects/locations.js'
import {requireUnmoved} from '../../repository/moved.js'
import type {FrameRead, Objects, StoredEntry} from '../../repository/objects.js'
import type {PackFiles} from '../disk/pack-files.js'
import type {IndexedJournal} from './indexed-journal.js'

/** What a read knows besides the index. */
interface ReadContext {
  /** Finds an entry in the packs that a write has staged. */
  locateStaged?: (id: ObjectId) => Location | undefined
  /** The directory of `pack`, if it is a staged one. */
  stagedDirectory?: (pack: string) => PackFiles | undefined
  /** Gathers the packs that were read, so that they can be flagged for recheck. */
  packsRead?: Set<string>
  /** The refs being read. If one of them has changed, that explains a missing object. */
  refs?: readonly LiveRef[]
}

/** Reads entries from the store's packs. Without a journal, as for a store that does not exist, it finds nothing. */
export class StoreObjects implements Objects {
  readonly #journal: IndexedJournal | undefined
  readonly #context: ReadContext

  constructor(journal: IndexedJournal | undefined, context: ReadContext = {}) {
    this.#journal = journal
    this.#context = context
  }

  find(ids: readonly ObjectId[]): Promise<Array<StoredEntry | undefined>> {
    return Promise.resolve(ids.map(this.#locate).map((location) => location && describeLocation(location)))
  }

  async *readFrames(ids: Iterable<ObjectId>): AsyncGenerator<FrameRead> {
    const journal = this.#journal
    if (!journal) return
    let buffer = new Uint8Array()
    for (const {pack, offset, length, entries, whole} of frameRequests(ids, this.#locate)) {
      if (buffer.length < length) buffer = new Uint8Array(length + (length >>> 3))
      const directory = this.#context.stagedDirectory?.(pack) ?? journal.packs
      const frame = directory.read(pack, offset, buffer.subarray(0, length))
      if (frame) {
        this.#context.packsRead?.add(pack)
        yield {frame, entries, whole}
        continue
      }
      // gc may have moved the entries since they were looked up. If it has not, the pack is missing.
      await journal.refresh()
      yield* this.readFrames(entries.map(({id}) => id).filter((id) => this.#locate(id)?.pack !== pack))
    }
  }

  readonly #locate = (id: ObjectId): Location | undefined => {
    this.#journal?.limitMemory()
    const location = this.#context.locateStaged?.(id) ?? this.#journal?.index.locate(id)
    if (location) return location
    for (const ref of this.#context.refs ?? []) requireUnmoved(ref, this.#journal?.index.ref(ref.key))
    this.#journal?.requireAllIndexed()
    return undefined
  }
}

// How objects are read from a repository, and how their entries are handed to one.
import type {ObjectId} from '../format/id.js'
import type {PackEntry, StorageType} from '../format/storage/pack.js'

/** Read access to stored objects. Nothing that comes through it is verified yet: `objects/read-objects.ts` does that. */
export interface Objects {
  find(ids: readonly ObjectId[]): Promise<Array<StoredEntry | undefined>>
  /** Delivers each id's entry once, in any order. Those that cannot be found are left out. */
  readFrames(ids: Iterable<ObjectId>): AsyncIterable<FrameRead>
}

/** What a repository knows about a pack entry without reading it. */
export interface StoredEntry {
  type: StorageType
  /** The entry's length: for `bytes`, the object's size. */
  length: number
  /** About how many bytes of its pack the entry accounts for. */
  weight: number
  /** Its frame, if regrouping may have put look-alikes there, whose sizes do not add up. See `Weigher`. */
  sharedFrame?: {key: string; length: number}
  pack: string
}

/** One stored frame, and those of its entries that were asked for. */
export interface FrameRead {
  /** Valid only until the next frame is requested. */
  frame: Uint8Array
  entries: PackEntry[]
  /** Whether the frame holds nothing but `entries`. */
  whole: boolean
}

/** Entries that are read together share frames: file content, the objects that describe it, and chunk lists. */
export type EntryGroup = 'content' | 'structure' | 'lists'

/** Compresses frames, possibly on other threads. See `encodeFrame`. */
export interface FrameEncoder {
  /** How many frames are worth having under way. */
  readonly depth: number
  encode(frame: Uint8Array, compress: boolean): Promise<number>
}

/** Takes entries for new packs. The caller must have verified them. */
export interface EntrySink {
  /** Adds an entry, unless it was added before. `bytes` are copied. */
  add(id: ObjectId, bytes: Uint8Array, group: EntryGroup): Promise<void>
  /** Adds a finished frame. `entries` must cover its whole content. */
  addFrame(frame: Uint8Array, entries: readonly PackEntry[]): Promise<void>
}

/** Takes new objects, and knows which ones it has already. It is a transaction, or a dry run's stand-in for one. */
export interface ObjectSink extends Pick<EntrySink, 'add'> {
  /** Those of `ids` that have yet to be added. The others are held against gc until the sink is closed. */
  missing(ids: readonly ObjectId[]): Promise<Set<ObjectId>>
  /** Finishes writing what was added, and returns the stored size of all new file content. */
  flush(): Promise<number>
  close(): Promise<void>
}

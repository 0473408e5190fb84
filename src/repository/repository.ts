// A repository holds objects, which are named by their SHA-256 and never change, and refs, which change by
// compare-and-swap and keep objects alive. Members marked @internal are left out of the published declarations.
import {type ObjectId} from '../format/id.js'
import type {LiveRef, Ref} from '../format/storage/ref.js'
import type {Query} from '../format/storage/search-terms.js'
import type {Control} from '../platform/control.js'
import type {Objects} from './objects.js'
import type {Shares} from './shares.js'
import type {Transaction, WriteOptions} from './transaction.js'

/** A place that holds artifacts. Pass it to sfa's functions, and close it when done. */
export interface Repository extends RepositoryReader, RepositoryWriter, RepositoryMaintainer {
  close(): Promise<void>
  /** @internal A handle for one operation. Its requests stop on `signal`, and it counts its own traffic. */
  withSignal(signal: AbortSignal | undefined): Repository
  /** @internal The random id that the repository got at its first write, or undefined before that. */
  identify(): Promise<string | undefined>
  /** @internal What has crossed the network through this handle. */
  readonly traffic: Traffic
  /** @internal The repository's own paths on this machine, which push and pull leave alone. */
  readonly privatePaths: readonly string[]
  /** @internal Present only in a store, the one repository that is on this machine and that others cannot write to. */
  readonly local?: LocalStore
  /** @internal Present only on an sfa server. */
  readonly shares?: Shares
}

/** Reads single refs, which is all that planning a change of refs needs. */
export interface RefReader {
  /** @internal The ref's current state. A deleted ref is returned as a tombstone. */
  readRef(key: string): Promise<Ref | undefined>
  /** @internal The live ref with this alias, which must be a unique one: see `RefRules`. */
  readAlias(alias: string): Promise<LiveRef | undefined>
  /** @internal Present where it is cheaper than `readRef` for each. Reads refs under one prefix, in order, as they are asked for. */
  readEach?(prefix: string, keys: Iterable<string>): AsyncIterable<Ref | undefined>
  /** @internal Present in a remote. How many milliseconds its clock is ahead of this machine's, or 0 if they about agree. */
  clockOffset?(): Promise<number>
  /** @internal Present on an sfa server. The longest ttl that the token may give a version, if it has a limit. */
  maxTtl?(): Promise<number | undefined>
}

/** The part of a repository that reads. A bundle has only this part. */
export interface RepositoryReader extends RefReader {
  /** Where it is, for messages. */
  readonly location: string
  /** @internal */
  readonly traits: Traits
  /** @internal The live refs whose keys start with `prefix` and sort after `after`, in the order of their UTF-8 bytes. */
  listRefs(prefix: string, after?: string): AsyncIterable<LiveRef>
  /** @internal The live refs with an alias that starts with `prefix` and sorts after `after`, in alias order. */
  findRefs(prefix: string, after?: string): AsyncIterable<LiveRef>
  /** @internal Present where there is an index. The versions that may meet a query, newest first, from after a cursor. */
  searchVersions?(query: Query, after: string): AsyncIterable<Candidate>
  /** @internal Gives access to at least the objects that these refs reach. `lazy` suits reading only the newest. */
  objects(refs: readonly LiveRef[], options?: {lazy?: boolean}): Promise<Objects>
}

/** A place that a search has come to. It has no ref if the version there is known not to match. */
export interface Candidate {
  cursor: string
  ref: LiveRef | undefined
}

/** The part of a repository that writes. */
export interface RepositoryWriter {
  /** @internal Starts a write, creating the repository if need be. */
  begin(options?: WriteOptions): Promise<Transaction>
  /** @internal Present where there is no index. A few live refs that were written with some of these hooks, best first. */
  findSimilar?(hooks: readonly ObjectId[]): Promise<SimilarRef[]>
}

/** A ref that probably shares content with what is about to be written. */
export interface SimilarRef {
  ref: LiveRef
  sharedHooks: number
}

/** The part of a repository that frees space, and that finds and contains damage. */
export interface RepositoryMaintainer {
  /** @internal Deletes what no ref reaches, and returns the number of bytes freed. */
  collectGarbage(options: CollectOptions): Promise<number>
  /** @internal */
  usage(): Promise<Usage>
  /** @internal Reads all of the repository's own files, and describes each damaged one. */
  checkFiles(control: Control): Promise<Fault[]>
  /** @internal Whether a ref lacks an object, or needs a pack that is known to be damaged. File content is not read. */
  hasKnownDamage(ref: LiveRef, control: Control): Promise<boolean>
  /** @internal Reports that something read through this handle was damaged, so that no later write relies on it unchecked. */
  flagForRecheck(): Promise<void>
  /** @internal Repairs the repository's metadata, and quarantines damaged packs so that no write deduplicates against them. */
  quarantine(control: Control): Promise<Quarantined>
}

/** The ways in which repositories differ. Callers ask for one of these, and never for the repository's class. */
export interface Traits {
  /** Every object was verified when it came in. What is read from any other repository is hostile until verified. */
  isTrusted: boolean
  /** Refs are cheap to list, and any object can be found. Without an index, a write deduplicates only against its bases. */
  isIndexed: boolean
  /** Each ref has a map of the packs that it needs, so two refs may read one object from different packs. */
  hasMaps: boolean
  /** Each alias is a file that costs a request, so reading many refs is cheaper by key than by alias. */
  hasPointers: boolean
  /** Other machines use it too, so what is written there counts as published, and the traffic is reported. */
  isShared: boolean
}

/** What only a store can do. */
export interface LocalStore {
  /** As `identify`, without waiting. */
  readonly id: string | undefined
  /** What a write last saved with `saveCache` for this path. It may be forgotten at any time. */
  readCache(path: string): Promise<Uint8Array | undefined>
  rebuildIndex(control: Control): Promise<RebuiltIndex>
  /** Throws if a write would fail for want of permission. */
  requireWritable(): void
  /** From now on, the writes that commit at the same time share their syncs, which run off the event loop. */
  groupCommits(): void
  /** Opens an empty file on the disk of the packs, and returns its descriptor. The file is gone once that is closed. */
  openNamelessFile(): number
}

/** What a remote on a backend must know about the refs that it keeps. The layer that defines the refs supplies it. */
export interface RefRules {
  /** Whether an alias belongs to one ref at a time, and must be found without a listing. */
  isUniqueAlias(alias: string): boolean
  /** The keys of the refs that were written before this one, and so must exist, at least as tombstones. */
  keysImpliedBy(ref: Ref): Iterable<string>
  /** The prefixes of the refs that can be done without, so that repair may delete a damaged one. */
  disposable: readonly string[]
}

export interface Traffic {
  uploadedBytes: number
  downloadedBytes: number
}

export interface CollectOptions extends Control {
  /** Leave no dead byte. */
  compact?: boolean
  /** Regroups harder, also on a directory or S3 remote. */
  aggressive?: boolean
  /** The keys of the versions that are likeliest to be pulled, likeliest first. Regrouping keeps those cheap to read. */
  newestFirst?: readonly string[]
  /** Repack beyond what is usually worthwhile, until the packs fit in this. */
  maxBytes?: number
  /** Makes it a dry run, which estimates the result as if the refs with these keys were deleted. */
  dryRunWithout?: ReadonlySet<string>
}

export interface Usage {
  packs: number
  packBytes: number
  /** Journal, index and the like. */
  overheadBytes: number
}

/** A damaged file of a repository. */
export interface Fault {
  /** Its path, relative to the repository. */
  file: string
  message: string
}

export interface Quarantined {
  faults: Fault[]
  /** Every pack that is known to be damaged. */
  packs: ReadonlySet<string>
}

export interface RebuiltIndex {
  packs: number
  objects: number
  /** The packs that could not be indexed. */
  faults: Fault[]
}

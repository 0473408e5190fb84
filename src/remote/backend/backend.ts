import type {RangeRequest} from '../../objects/ranges.js'

/** Holds files while they are written, and probes. gc removes what stays there. */
export const UNFINISHED = 'unfinished/'

/** The time allowed for a request that only tidies up, and may be delaying a result or the report of a failure. */
export const TIDY_MS = 5000

export interface StoredFile {
  bytes: Uint8Array
  /** What `swap` needs in order to replace exactly this content. */
  tag: string
}

/** A range of a file to read. */
export interface FileRange extends RangeRequest {
  /** Told the file's revision, if the storage has one: a text that changes when the file is written to. */
  onRevision?: (revision: string) => void
}

export interface ListedFile {
  key: string
  size: number
  /** In milliseconds since 1970, by the storage's own clock. */
  modified: number
  /** What `read` would give as the tag, if the storage lists it. On S3 it is usually the content's MD5. */
  tag?: string
}

/** What a probe has found that the storage does. */
export interface Guarantees {
  /** It refuses a write whose bytes were changed on their way, so an upload need not be read back whole. */
  verifiesUploads: boolean
}

/** Makes a request, and perhaps repeats it. */
export type Attempt = <T>(request: () => Promise<T>) => Promise<T>

/**
 * Flat storage that knows nothing of sfa's formats. Reads and listings show every completed write, and a write is
 * atomic and durable. A failure that may pass is `unavailable`; the request may then still take effect.
 */
export interface Backend {
  readonly location: string
  /** Refuses a file larger than `limit`. */
  read(key: string, limit: number, signal?: AbortSignal): Promise<StoredFile | undefined>
  /** Returns less than was asked for if the file ends first. */
  readRange(key: string, range: FileRange, signal?: AbortSignal): Promise<Uint8Array | undefined>
  write(key: string, bytes: Uint8Array, signal?: AbortSignal): Promise<void>
  /**
   * Writes only if the file has the tag `expected`, or with undefined, if it does not exist. MinIO takes any tag for a
   * file that does not exist, so a file that is swapped is never removed while it is intact.
   */
  swap(key: string, expected: string | undefined, bytes: Uint8Array, signal?: AbortSignal): Promise<boolean>
  /** One page of the keys that start with `prefix` and sort after `after`. `prefix` includes their directory. */
  list(prefix: string, after?: string, signal?: AbortSignal): Promise<{files: ListedFile[]; more: boolean}>
  /** A key that does not exist is no error. */
  remove(keys: readonly string[], signal?: AbortSignal): Promise<void>
  /** Finds out what the storage guarantees, and throws if it cannot be written safely. Each request goes through `attempt`. */
  probe(signal?: AbortSignal, attempt?: Attempt): Promise<Guarantees>
  /** How many milliseconds the storage's clock is ahead of this machine's, or undefined if it has not shown its time. */
  clockOffset(): Promise<number | undefined>
  close(): Promise<void>
}

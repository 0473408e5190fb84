import {hasCode, SfaError, unlessDamaged} from '../../base/error.js'
import {sha256} from '../../compute/hash.js'
import {
  decodeDocument,
  type Document,
  type DocumentKind,
  encodeDocument,
  MAX_DOCUMENT_BYTES,
} from '../../format/storage/remote.js'
import type {RangeRequest} from '../../objects/ranges.js'
import {throwIfAborted} from '../../platform/control.js'
import {mapAhead} from '../../platform/pipeline.js'
import type {RefRules, Traffic} from '../../repository/repository.js'
import {type Backend, type Guarantees, type ListedFile, type StoredFile, TIDY_MS} from '../backend/backend.js'
import {DamageWatch} from './damage-marks.js'
import {MAPS, PACKS, SNAPSHOT} from './keys.js'
import {PackStamps} from './pack-stamps.js'
import {Snapshot} from './snapshot.js'

/** How many small requests are under way at once. */
export const PARALLEL_REQUESTS = 16
/** A listing of more files than this is worth a look at the snapshot. */
const SNAPSHOT_FILES = 2 * PARALLEL_REQUESTS

/** A document, and the tag by which it can be swapped. */
export type Tagged<Kind extends DocumentKind> = Document<Kind> & {tag: string}

/** One operation's use of a backend: it stops on the operation's signal, counts traffic, and encodes documents. */
export class BackendSession {
  readonly location: string
  readonly rules: RefRules
  readonly traffic: Traffic = {uploadedBytes: 0, downloadedBytes: 0}
  readonly damage = new DamageWatch(this)
  readonly stamps = new PackStamps(this)
  readonly snapshot = new Snapshot()
  /** The refs and pointers as they were last read, by file. A swap may start from one, since it fails if that is stale. */
  readonly lastRead = new Map<string, Tagged<'ref'> | Tagged<'alias'> | undefined>()
  /** What the probe before the first write has found. */
  guarantees: Guarantees = {verifiesUploads: false}
  /** The size of the packs and maps that it has written. */
  addedBytes = 0
  readonly #backend: Backend
  readonly #signal: AbortSignal | undefined
  #snapshotLoaded: Promise<void> | undefined

  constructor(backend: Backend, rules: RefRules, signal?: AbortSignal) {
    this.rules = rules
    this.location = backend.location
    this.#backend = backend
    this.#signal = signal
  }

  async read<Kind extends DocumentKind>(kind: Kind, key: string): Promise<Tagged<Kind> | undefined> {
    const file = await this.#readFile(key)
    return file && this.#decode(kind, key, file)
  }

  /** Reads a file that a listing has just shown, from the snapshot if that has its bytes. */
  async readListed<Kind extends DocumentKind>(kind: Kind, {key, tag}: ListedFile): Promise<Tagged<Kind> | undefined> {
    const bytes = tag === undefined ? undefined : this.snapshot.get(tag)
    const file = bytes ? {bytes, tag: tag!} : await this.#readFile(key)
    if (file && !bytes && tag !== undefined) this.snapshot.add(file.bytes)
    return file && this.#decode(kind, key, file)
  }

  /** Fetches the stored snapshot, once. */
  loadSnapshot(): Promise<void> {
    return (this.#snapshotLoaded ??= unlessDamaged(() => this.#readFile(SNAPSHOT)).then(
      (file) => file && this.snapshot.load(file.bytes),
    ))
  }

  /** What `swap` needs in order to replace a file, even a damaged one. */
  async tagOf(key: string): Promise<string | undefined> {
    return (await this.#readFile(key))?.tag
  }

  /** Lists and reads documents. One that is removed in between is left out, and with `onDamage` so is a damaged one. */
  async *readAll<Kind extends DocumentKind>(
    kind: Kind,
    prefix: string,
    after?: string,
    onDamage?: (error: SfaError) => unknown,
  ): AsyncGenerator<Tagged<Kind> & {file: ListedFile}> {
    const failed = (error: unknown): undefined => {
      if (!onDamage || !hasCode(error, 'corrupt')) throw error
      return void onDamage(error as SfaError)
    }
    let count = 0
    const read = async (file: ListedFile) => ({document: await this.readListed(kind, file).catch(failed), file})
    for await (const files of this.#pages(prefix, after)) {
      if (kind === 'ref' && (count += files.length) > SNAPSHOT_FILES) await this.loadSnapshot()
      for await (const {document, file} of mapAhead(files, PARALLEL_REQUESTS, read))
        if (document) yield Object.assign(document, {file})
    }
  }

  write<Kind extends DocumentKind>(kind: Kind, key: string, body: Document<Kind>): Promise<void> {
    return this.writeBytes(key, encodeDocument(sha256, kind, body))
  }

  swap<Kind extends DocumentKind>(
    kind: Kind,
    key: string,
    tag: string | undefined,
    body: Document<Kind>,
  ): Promise<boolean> {
    const bytes = encodeDocument(sha256, kind, body)
    this.traffic.uploadedBytes += bytes.length
    return this.#backend.swap(key, tag, bytes, this.#live())
  }

  async readRange(key: string, range: RangeRequest): Promise<Uint8Array | undefined> {
    const onRevision = (revision: string): void => this.stamps.noteSeen(key, revision)
    const bytes = await this.#backend.readRange(key, {...range, onRevision}, this.#live())
    this.traffic.downloadedBytes += bytes?.length ?? 0
    return bytes
  }

  async writeBytes(key: string, bytes: Uint8Array): Promise<void> {
    await this.#backend.write(key, bytes, this.#live())
    if (key.startsWith(PACKS) || key.startsWith(MAPS)) this.addedBytes += bytes.length
    this.traffic.uploadedBytes += bytes.length
  }

  async *list(prefix: string, after?: string): AsyncGenerator<ListedFile> {
    for await (const files of this.#pages(prefix, after)) yield* files
  }

  async remove(keys: readonly string[]): Promise<void> {
    if (keys.length > 0) await this.#backend.remove(keys, this.#live())
  }

  /** Removes what would do no harm by staying, even after an abort. */
  async tidy(keys: readonly string[]): Promise<void> {
    if (keys.length > 0) await this.#backend.remove(keys, AbortSignal.timeout(TIDY_MS)).catch(() => undefined)
  }

  /** Writes a file that can be done without, and ignores a failure. */
  async offer(key: string, bytes: Uint8Array): Promise<void> {
    this.traffic.uploadedBytes += bytes.length
    await this.#backend.write(key, bytes, AbortSignal.timeout(TIDY_MS)).catch(() => undefined)
  }

  async *#pages(prefix: string, start: string | undefined): AsyncGenerator<ListedFile[]> {
    for (let after = start, more = true; more;) {
      const page = await this.#backend.list(prefix, after, this.#live())
      const last = page.files.at(-1)?.key
      if (page.more && last === after)
        throw new SfaError('io', `The pages of a listing of ${this.location} do not advance: it ignores start-after`)
      yield page.files
      more = page.more
      after = last
    }
  }

  async #readFile(key: string): Promise<StoredFile | undefined> {
    const file = await this.#backend.read(key, MAX_DOCUMENT_BYTES, this.#live())
    this.traffic.downloadedBytes += file?.bytes.length ?? 0
    return file
  }

  #decode<Kind extends DocumentKind>(kind: Kind, key: string, {bytes, tag}: StoredFile): Tagged<Kind> {
    return {...decodeDocument(sha256, kind, bytes, `${this.location}/${key}`), tag}
  }

  #live(): AbortSignal | undefined {
    throwIfAborted(this.#signal)
    return this.#signal
  }
}

import {isDeepStrictEqual} from 'node:util'
import {hasCode, type SfaError, unsupported} from '../../base/error.js'
import type {ObjectId} from '../../format/id.js'
import {PACK_NAME_BYTES, STORAGE_TYPES} from '../../format/storage/pack.js'
import {isLive, type LiveRef, type Ref} from '../../format/storage/ref.js'
import {postingsOf, type Query} from '../../format/storage/search-terms.js'
import {type Location, locationOf} from '../../objects/locations.js'
import type {Candidate} from '../../repository/repository.js'
import type {Position} from '../disk/journal.js'
import type {PackFiles} from '../disk/pack-files.js'
import {JournalState} from './journal-state.js'
import {damagedIndex} from './lmdb.js'
import {nextCandidate, replacePostings} from './postings.js'
import type {Row, Table} from './table.js'

/** The first byte of each kind of key, besides those of postings.ts. */
const ALIAS = 'a'
const CACHE = 'c'
const POSITION = 'j'
const OBJECT = 'o'
const PACK = 'p'
const REF = 'r'
const SEARCHABLE = 's'
const TOMBSTONE = 't'

/** The aliases that sort versions newest first. */
const BY_AGE = 'age/'

/** LMDB's limit is 1,978. */
const MAX_KEY_BYTES = 1900
const ENTRIES_PER_STEP = 128
const INHERITED_ROWS = 4096
/** The library hands out a value of 16 MiB or more as a view of its map, which may move. So a cache is kept in parts. */
const CACHE_PART_BYTES = 4 * 1024 * 1024
const MAX_CACHE_PARTS = 128

interface PackRow {
  size: number
  /** 0 if the pack's table could not be read. */
  entries: number
  /** Whether it is quarantined. */
  suspect: boolean
}

/** A page of refs, each with the key or alias that the next page starts after. */
export type RefPage = Array<{cursor: string; ref: LiveRef}>

/** The store's index: what the journal and the packs' tables say, arranged for looking up. */
export class StoreIndex {
  readonly #table: Table
  readonly #files: PackFiles
  readonly #packs = new Map<string, PackRow>()
  /** The packs that the changes being applied drop. They count as gone, while their rows stay for other readers. */
  readonly #dropping = new Set<string>()
  readonly #objectKey = Buffer.alloc(33, OBJECT)

  constructor(table: Table, files: PackFiles) {
    this.#table = table
    this.#files = files
  }

  get position(): Position | undefined {
    return parse(this.#get(POSITION)) as Position | undefined
  }

  /** How many postings there are. Undefined if they are not complete, as after a write by a release that keeps none. */
  get postingCount(): number | undefined {
    const {position, count = 0} = (parse(this.#get(SEARCHABLE)) ?? {}) as {position?: Position; count?: number}
    return isDeepStrictEqual(position, this.position) ? count : undefined
  }

  pack(name: string): PackRow | undefined {
    if (this.#dropping.has(name)) return undefined
    const row = this.#packs.get(name) ?? (parse(this.#get(PACK + name)) as PackRow | undefined)
    if (row) this.#packs.set(name, row)
    return row
  }

  packs(): Array<PackRow & {name: string}> {
    return this.#rows(PACK).map(([key, value]) => ({name: key.toString('utf8', 1), ...(parse(value) as PackRow)}))
  }

  /** All that the journal says, as far as it is indexed. */
  state(): JournalState {
    const state = new JournalState()
    for (const pack of this.packs()) state.add({packs: [pack], suspects: pack.suspect ? [pack.name] : []})
    return state.add({refs: [...this.#rows(REF), ...this.#rows(TOMBSTONE)].map(([, value]) => parse(value) as Ref)})
  }

  /** Dropping a pack removes only the pack's row. The rows of its objects stay, and mean nothing without it. */
  locate(id: ObjectId): Location | undefined {
    const value = this.#table.get(this.#keyOf(id))
    const location = value && decodeLocation(value)
    return location && this.pack(location.pack) && location
  }

  /** Whether an object can be built on: it is indexed with all its chunks, in packs that `accept` approves. */
  isWhole(id: ObjectId, accept: (pack: string) => boolean = this.#isNotQuarantined): boolean {
    const isAccepted = (location: Location | undefined): location is Location =>
      location !== undefined && accept(location.pack)
    const location = this.locate(id)
    if (!isAccepted(location)) return false
    if (location.type === 'bytes') return true
    const chunks = unlessCorrupt(() => this.#files.chunkList(id, location))
    for (const chunk of chunks ?? []) if (!isAccepted(this.locate(chunk.id))) return false
    return chunks !== undefined
  }

  readonly #isNotQuarantined = (pack: string): boolean => !this.pack(pack)!.suspect

  ref(key: string): Ref | undefined {
    return parse(this.#get(REF + key) ?? this.#get(TOMBSTONE + key)) as Ref | undefined
  }

  byAlias(alias: string): Ref | undefined {
    const key = this.#get(ALIAS + alias)?.toString()
    return key === undefined ? undefined : this.ref(key)
  }

  /** A page of `searchVersions`. Where the postings cannot narrow it, every version is a candidate. */
  search(query: Query, after: string, limit: number): Candidate[] {
    if (query.some((terms) => terms.length === 0) || this.postingCount === undefined)
      return this.aliases(BY_AGE, BY_AGE + after, limit).map(({cursor, ref}) => ({
        cursor: cursor.slice(BY_AGE.length),
        ref,
      }))
    const page: Candidate[] = []
    for (let next; page.length < limit && (next = nextCandidate(this.#table, query, page.at(-1)?.cursor ?? after));) {
      const ref = next.hasTerms ? this.byAlias(BY_AGE + next.age) : undefined
      page.push({cursor: next.age, ref: isLive(ref) ? ref : undefined})
    }
    return page
  }

  refs(prefix: string, after: string | undefined, limit: number): RefPage {
    return this.#rows(REF + prefix, after && REF + after, limit).map(([key, value]) => ({
      cursor: key.toString('utf8', 1),
      ref: parse(value) as LiveRef,
    }))
  }

  aliases(prefix: string, after: string | undefined, limit: number): RefPage {
    return this.#rows(ALIAS + prefix, after && ALIAS + after, limit).map(([key, value]) => {
      const ref = this.ref(value.toString())
      if (!isLive(ref)) throw damagedIndex()
      return {cursor: key.toString('utf8', 1), ref}
    })
  }

  /** The stat cache that was saved for `path`. */
  cache(path: string): Buffer | undefined {
    const parts = unlessCorrupt(() => this.#rows(`${CACHE}${path}\0`, undefined, MAX_CACHE_PARTS))
    return parts?.length ? Buffer.concat(parts.map(([, value]) => value)) : undefined
  }

  *cachedPaths(): Generator<string> {
    for (let after, row; (row = this.#rows(CACHE, after, 1)[0]);) {
      const path = row[0].toString('utf8', 1, row[0].length - 2)
      yield path
      after = `${CACHE}${path}\x01`
    }
  }

  setCache(path: string, value: Uint8Array | undefined): void {
    const row = Buffer.from(`${CACHE}${path}\0\0`)
    if (row.length > MAX_KEY_BYTES) return
    const fits = value && value.length <= MAX_CACHE_PARTS * CACHE_PART_BYTES
    const bytes = fits ? Buffer.from(value.buffer, value.byteOffset, value.length) : Buffer.alloc(0)
    for (let number = 0; number < MAX_CACHE_PARTS; number++) {
      const part = bytes.subarray(number * CACHE_PART_BYTES, (number + 1) * CACHE_PART_BYTES)
      row[row.length - 1] = number
      if (part.length > 0) this.#table.put(row, part)
      else this.#table.remove(row)
    }
  }

  /** Indexes the changes up to `end`. If `lenient`, it leaves out a pack in a later format, and returns that error. */
  apply(changes: JournalState, end: Position, {lenient = false, withPostings = true} = {}): SfaError | undefined {
    const steps = this.applyPacks(changes, lenient)
    let step = steps.next()
    while (!step.done) step = steps.next()
    this.applyRest(changes, end, withPostings)
    return step.value
  }

  /**
   * The first part of `apply`, which yields how many entries it has just indexed. The table may be committed at each yield:
   * every row then leads to a pack that is still listed, and applying the same changes again completes them.
   */
  *applyPacks({dropped, packs, quarantined}: JournalState, lenient = false): Generator<number, SfaError | undefined> {
    for (const name of dropped) this.#dropping.add(name)
    for (const name of quarantined) {
      const row = this.pack(name)
      if (row) this.#setPack(name, {...row, suspect: true})
    }
    let skipped: SfaError | undefined
    const lists: Array<[ObjectId, Location]> = []
    for (const [name, size] of packs) {
      try {
        yield* this.#addPack(name, size, quarantined.has(name), lists)
      } catch (error) {
        if (!lenient || !hasCode(error, 'unsupported-format')) throw error
        this.#setPack(name, {size, entries: 0, suspect: false})
        skipped = error as SfaError
      }
    }
    // Chunk lists come last, because choosing between two lists of one object depends on which chunks there are.
    for (const [id, location] of lists) {
      this.#addObject(id, location)
      yield 1
    }
    return skipped
  }

  /** The second part of `apply`, which must be committed as one. */
  applyRest({refs}: JournalState, end: Position, withPostings = true): void {
    for (const name of this.#dropping) this.#setPack(name, undefined)
    let count = withPostings ? this.postingCount : undefined
    for (const ref of refs) {
      const before = this.ref(ref.key)
      this.#setRef(ref, before)
      if (count !== undefined) count += replacePostings(this.#table, postingsOf(before, this), postingsOf(ref, this))
    }
    if (count !== undefined) this.#put(SEARCHABLE, JSON.stringify({position: end, count}))
    this.#put(POSITION, JSON.stringify(end))
  }

  /** Copies from an earlier index the rows of packs whose tables are damaged. Nothing else knows where their objects are. */
  inherit(earlier: Table): void {
    const unread = new Set(this.packs().flatMap(({name, entries}) => (entries === 0 ? name : [])))
    const end = Buffer.of(OBJECT.charCodeAt(0) + 1)
    let rows = unread.size > 0 ? earlier.range(Buffer.from(OBJECT), end, INHERITED_ROWS) : []
    for (; rows.length > 0; rows = earlier.range(Buffer.concat([rows.at(-1)![0], Buffer.of(0)]), end, INHERITED_ROWS)) {
      for (const [key, value] of rows) {
        if (unread.has(decodeLocation(value).pack) && !this.locate(key.toString('hex', 1))) this.#table.put(key, value)
      }
    }
  }

  /** Indexes a pack's entries, except for its chunk lists, which it adds to `lists`. */
  *#addPack(name: string, size: number, isQuarantined: boolean, lists: Array<[ObjectId, Location]>): Generator<number> {
    const frames = unlessCorrupt(() => this.#files.table(name))
    const entries = frames?.reduce((sum, frame) => sum + frame.entries.length, 0) ?? 0
    this.#setPack(name, {size, entries, suspect: isQuarantined || !frames})
    let count = 0
    for (const frame of frames ?? []) {
      for (const entry of frame.entries) {
        const location = locationOf(name, frame, entry)
        if (entry.type === 'chunks') lists.push([entry.id, location])
        else this.#addObject(entry.id, location)
        if (++count % ENTRIES_PER_STEP === 0) yield ENTRIES_PER_STEP
      }
    }
    yield count % ENTRIES_PER_STEP
  }

  /** A whole object stays where it is: a running push may be holding that pack for it. */
  #addObject(id: ObjectId, location: Location): void {
    if (!this.isWhole(id)) this.#table.put(this.#keyOf(id), encodeLocation(location))
  }

  #setPack(name: string, row: PackRow | undefined): void {
    this.#packs.delete(name)
    this.#dropping.delete(name)
    if (row) this.#put(PACK + name, JSON.stringify(row))
    else this.#remove(PACK + name)
  }

  /** Tombstones are kept apart, so that listing never has to step over them. */
  #setRef(ref: Ref, before: Ref | undefined): void {
    for (const alias of before?.content?.aliases ?? []) {
      if (this.#get(ALIAS + alias)?.toString() === ref.key) this.#remove(ALIAS + alias)
    }
    this.#remove((ref.content ? TOMBSTONE : REF) + ref.key)
    this.#put((ref.content ? REF : TOMBSTONE) + ref.key, JSON.stringify(ref))
    for (const alias of ref.content?.aliases ?? []) this.#put(ALIAS + alias, ref.key)
  }

  #rows(prefix: string, after?: string, limit = Infinity): Row[] {
    const first = Buffer.from(prefix)
    const next = Buffer.from(after === undefined ? prefix : `${after}\0`)
    if (Math.max(first.length, next.length) > MAX_KEY_BYTES) return []
    // No UTF-8 text contains the byte 255.
    return this.#table.range(next.compare(first) > 0 ? next : first, Buffer.concat([first, Buffer.of(255)]), limit)
  }

  #keyOf(id: ObjectId): Buffer {
    this.#objectKey.write(id, 1, 'hex')
    return this.#objectKey
  }

  #get(key: string): Buffer | undefined {
    const bytes = Buffer.from(key)
    return bytes.length > MAX_KEY_BYTES ? undefined : this.#table.get(bytes)
  }

  #put(key: string, value: string): void {
    this.#table.put(Buffer.from(key), Buffer.from(value))
  }

  #remove(key: string): void {
    this.#table.remove(Buffer.from(key))
  }
}

const parse = (value: Buffer | undefined): unknown => value && JSON.parse(value.toString())

/** An I/O error is not caught: it may pass, and the index would go on saying that the pack is damaged. */
function unlessCorrupt<T>(read: () => T): T | undefined {
  try {
    return read()
  } catch (error) {
    if (hasCode(error, 'corrupt')) return undefined
    throw error
  }
}

function encodeLocation({pack, frameOffset, frameLength, frameSize, offset, length, type}: Location): Buffer {
  const value = Buffer.allocUnsafe(PACK_NAME_BYTES + 21)
  let at = value.write(pack, 'hex')
  for (const field of [frameOffset, frameLength, frameSize, offset, length]) at = value.writeUInt32LE(field, at)
  value[at] = STORAGE_TYPES.indexOf(type)
  return value
}

function decodeLocation(value: Buffer): Location {
  const type = STORAGE_TYPES[value[PACK_NAME_BYTES + 20]!]
  if (!type) throw unsupported(`Pack entry type ${value[PACK_NAME_BYTES + 20]}`)
  return {
    pack: value.toString('hex', 0, PACK_NAME_BYTES),
    frameOffset: value.readUInt32LE(PACK_NAME_BYTES),
    frameLength: value.readUInt32LE(PACK_NAME_BYTES + 4),
    frameSize: value.readUInt32LE(PACK_NAME_BYTES + 8),
    offset: value.readUInt32LE(PACK_NAME_BYTES + 12),
    length: value.readUInt32LE(PACK_NAME_BYTES + 16),
    type,
  }
}

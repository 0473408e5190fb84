// Reads objects by id, and verifies every byte before it is handed out.
import {createHash} from 'node:crypto'
import {corrupt, SfaError} from '../base/error.js'
import {decodeFrame} from '../compute/frames.js'
import {sha256} from '../compute/hash.js'
import {type Link, type ObjectId, type Verified, verified} from '../format/id.js'
import {type ChunkList, decodeChunkList} from '../format/objects/chunk-list.js'
import {MAX_CHUNK} from '../format/objects/chunker.js'
import type {PackEntry} from '../format/storage/pack.js'
import type {Meter} from '../platform/control.js'
import type {Objects} from '../repository/objects.js'

/** The largest object read into memory: a directory of five million long names fits. */
const MAX_LOADED_BYTES = 512 * 1024 * 1024
/** How much a stream fetches at a time, unless it is told otherwise. */
const WINDOW_BYTES = 8 * 1024 * 1024
const WINDOW_PIECES = 8192

export const isChunked = ({size}: Link): boolean => size > MAX_CHUNK

export function missingObject(id: ObjectId): SfaError {
  return corrupt(`Object ${id} is missing`, {object: id})
}

export function wrongSize(id: ObjectId): SfaError {
  return corrupt(`Object ${id} does not have the size that its referrer states`, {object: id})
}

/** Copies out the entry of every id, as `convert` makes it. */
async function readEntries<T>(
  objects: Objects,
  links: readonly Link[],
  convert: (entry: PackEntry, bytes: Uint8Array) => T,
  sizeOf: (value: T) => number,
): Promise<Map<ObjectId, T>> {
  const found = new Map<ObjectId, T>()
  if (links.length === 0) return found
  for await (const {frame, entries} of objects.readFrames(links.map(({id}) => id))) {
    const content = await decodeFrame(frame)
    for (const entry of entries) {
      found.set(entry.id, convert(entry, new Uint8Array(content.subarray(entry.offset, entry.offset + entry.length))))
    }
  }
  for (const {id, size} of links) {
    const value = found.get(id)
    if (value === undefined) throw missingObject(id)
    if (sizeOf(value) !== size) throw wrongSize(id)
  }
  return found
}

export function readChunkLists(objects: Objects, links: readonly Link[]): Promise<Map<ObjectId, ChunkList>> {
  return readEntries(
    objects,
    links,
    ({id}, bytes) => decodeChunkList(sha256, id, bytes),
    (list) => list.size,
  )
}

async function readPieces(
  objects: Objects,
  links: readonly Link[],
  check: boolean,
): Promise<Map<ObjectId, Uint8Array>> {
  return readEntries(
    objects,
    links,
    ({id}, bytes) => (check ? verified(sha256, id, bytes) : bytes),
    (bytes) => bytes.length,
  )
}

/** Reads objects into memory. */
export async function readObjects(objects: Objects, links: readonly Link[]): Promise<Map<ObjectId, Verified>> {
  const small = links.filter((link) => !isChunked(link))
  const found = (await readPieces(objects, small, true)) as Map<ObjectId, Verified>
  for (const link of links) {
    if (found.get(link.id)?.length === link.size) continue
    if (link.size > MAX_LOADED_BYTES) {
      throw new SfaError('limit-exceeded', `Object ${link.id} claims ${link.size} bytes, more than sfa will load`)
    }
    const pieces: Uint8Array[] = []
    for await (const {bytes} of streamObjects(objects, [link])) pieces.push(bytes)
    found.set(link.id, Buffer.concat(pieces) as Uint8Array as Verified)
  }
  return found
}

export async function readObject(objects: Objects, link: Link): Promise<Verified> {
  return (await readObjects(objects, [link])).get(link.id)!
}

export interface Piece<T> {
  of: T
  bytes: Verified
  first: boolean
  last: boolean
}

/**
 * Yields the bytes of these objects in order, in bounded memory. Every piece is checked against its own id, and the
 * last piece of an object is held back until the whole has matched too.
 */
export function streamObjects<T extends Link>(
  objects: Objects,
  links: readonly T[],
  windowBytes?: number,
): AsyncGenerator<Piece<T>> {
  return streamPieces(objects, links, true, undefined, windowBytes)
}

/** Throws unless these objects are whole. Nothing is delivered, so each byte needs hashing only once. */
export async function verifyObjects(objects: Objects, links: readonly Link[], meter: Meter): Promise<void> {
  for await (const {bytes} of streamPieces(objects, links, false)) await meter.advance(bytes.length)
}

/** Without `eachPiece`, only whole objects are hashed. `claimed` stands in for the stored chunk lists. */
export async function* streamPieces<T extends Link>(
  objects: Objects,
  links: readonly T[],
  eachPiece: boolean,
  claimed?: ReadonlyMap<ObjectId, ChunkList>,
  windowBytes = WINDOW_BYTES,
): AsyncGenerator<Piece<T>> {
  const lists = claimed ?? (await readChunkLists(objects, links.filter(isChunked)))
  let whole = createHash('sha256')
  for (const window of windows(links, lists, windowBytes)) {
    const found = await readPieces(objects, window, eachPiece)
    for (const {of, id, first, last} of window) {
      const bytes = found.get(id)!
      if (isChunked(of) || !eachPiece) {
        if (first) whole = createHash('sha256')
        whole.update(bytes)
        if (last && whole.digest('hex') !== of.id) throw corrupt(`Object ${of.id} is damaged`, {object: of.id})
      }
      yield {of, bytes: bytes as Verified, first, last}
    }
  }
}

function* windows<T extends Link>(
  links: readonly T[],
  lists: ReadonlyMap<ObjectId, ChunkList>,
  windowBytes: number,
): Generator<Array<Link & Omit<Piece<T>, 'bytes'>>> {
  let window = []
  let bytes = 0
  for (const of of links) {
    let position = 0
    for (const {id, size} of isChunked(of) ? lists.get(of.id)! : [of]) {
      window.push({of, id, size, first: position === 0, last: (position += size) === of.size})
      bytes += size
      if (bytes < windowBytes && window.length < WINDOW_PIECES) continue
      yield window
      window = []
      bytes = 0
    }
  }
  yield window
}

import type {Link, ObjectId} from '../format/id.js'
import {hasLinks, linksIn, type TypedLink} from '../format/objects/links.js'
import {type Control, Meter} from '../platform/control.js'
import {batches} from '../platform/pipeline.js'
import type {Objects, StoredEntry} from '../repository/objects.js'
import {IdSet} from './id-set.js'
import {isChunked, missingObject, readChunkLists, readObjects, wrongSize} from './read-objects.js'

const BATCH = 4096

/** A link that a walk came to, and where its entry is stored. */
export interface Reached extends TypedLink {
  stored: StoredEntry
}

/** Hears what an object links to: its chunks, or what its content names. */
type OnOpened = (parent: Link, children: Iterable<Link>) => void

/**
 * Finds every entry that some roots need, chunks included. Anything missing or unreadable throws, so a walk that
 * ends has yielded all of them. An entry may be yielded more than once.
 */
export class Reachability {
  readonly #objects: Objects
  /** Only what has been opened is remembered, by kind as well as id: a file may have the very bytes of a tree. */
  readonly #opened = new Map<TypedLink['kind'], {ids: IdSet; sizes: number[]}>()
  readonly #whole: ReadonlySet<ObjectId>
  readonly #onOpened: OnOpened | undefined

  /** Files in `whole` are taken to be present with all their chunks, and are not yielded. */
  constructor(objects: Objects, whole: ReadonlySet<ObjectId> = new Set(), onOpened?: OnOpened) {
    this.#onOpened = onOpened
    this.#objects = objects
    this.#whole = whole
  }

  /** Throws unless everything that the roots need is there. */
  async requireWhole(roots: Iterable<TypedLink>, control: Control): Promise<void> {
    const meter = new Meter(control, 'confirming', 'items')
    for await (const reached of this.walk(roots)) await meter.advance(reached.length)
  }

  /** Skips what lies below objects that earlier walks have opened, and whatever `skip` picks. */
  async *walk(roots: Iterable<TypedLink>, skip?: (reference: TypedLink) => boolean): AsyncGenerator<Reached[]> {
    const pending = [...roots]
    while (pending.length > 0) {
      const batch = pending
        .splice(-BATCH)
        .filter((link) => (link.kind !== 'blob' || !this.#whole.has(link.id)) && !skip?.(link))
      yield await this.#find(batch)

      const unopened = batch.filter((link) => (isChunked(link) || hasLinks(link.kind)) && this.#open(link))
      const chunked = unopened.filter(isChunked)
      const lists = await readChunkLists(this.#objects, chunked)
      for (const parent of chunked) this.#onOpened?.(parent, lists.get(parent.id)!)
      for (const chunks of batches(chunksOf(chunked, lists), BATCH)) yield await this.#find(chunks)

      const parents = unopened.filter(({kind}) => hasLinks(kind))
      const contents = await readObjects(this.#objects, parents)
      for (const parent of parents) {
        const start = pending.length
        for (const child of linksIn(parent.kind, contents.get(parent.id)!)) pending.push(child)
        this.#onOpened?.(parent, pending.slice(start))
      }
    }
  }

  /** Returns whether the object is yet to be opened. A link with another size opens it again, and so meets the error. */
  #open({kind, id, size}: TypedLink): boolean {
    if (!this.#opened.has(kind)) this.#opened.set(kind, {ids: new IdSet(), sizes: []})
    const {ids, sizes} = this.#opened.get(kind)!
    if (!ids.add(id)) return sizes[ids.numberOf(id)!] !== size
    sizes.push(size)
    return true
  }

  async #find(links: readonly TypedLink[]): Promise<Reached[]> {
    const found = await this.#objects.find(links.map(({id}) => id))
    return links.map((link, i) => {
      const stored = found[i]
      if (!stored) throw missingObject(link.id)
      const fits = isChunked(link) ? stored.type === 'chunks' : stored.type === 'bytes' && stored.length === link.size
      if (!fits) throw wrongSize(link.id)
      return {id: link.id, size: link.size, kind: link.kind, stored}
    })
  }
}

function* chunksOf(parents: readonly TypedLink[], lists: Map<ObjectId, Iterable<Link>>): Generator<TypedLink> {
  for (const {kind, id} of parents) {
    for (const chunk of lists.get(id)!) yield {kind, id: chunk.id, size: chunk.size}
  }
}

// The links between stored entries, held in memory. Each entry is read once, so the size of what many overlapping sets of
// roots reach costs little more than that of one.
import {sha256} from '../compute/hash.js'
import type {Link} from '../format/id.js'
import type {TypedLink} from '../format/objects/links.js'
import {type Control, Meter} from '../platform/control.js'
import type {Objects} from '../repository/objects.js'
import {Column} from './column.js'
import {IdSet} from './id-set.js'
import {TABLE_ROW_BYTES} from './locations.js'
import {Reachability} from './reachability.js'

export class ObjectGraph {
  /** Entries go by their numbers in this set. */
  readonly #ids = new IdSet()
  /** Each entry's children are a linked list. These give its first link, and each link's child and successor. 0 is no link. */
  readonly #firstLinks = new Column(Uint32Array)
  readonly #linkChildren = new Column(Uint32Array)
  readonly #nextLinks = new Column(Uint32Array)
  #links = 0
  /** For each entry, the last walk that came to it. */
  #visits = new Uint32Array()
  #walks = 0
  readonly #contentFrames = new Set<number>()
  /** About how many bytes of its pack each entry accounts for. */
  readonly weights = new Column(Float64Array)
  /** How many bytes of a file each entry holds, before compression. It is 0 for a tree, a record or a chunk list. */
  readonly contentLengths = new Column(Uint32Array)

  /** Throws if anything that the roots need is missing or unreadable. */
  static async read(objects: Objects, roots: Iterable<TypedLink>, control: Control): Promise<ObjectGraph> {
    const graph = new ObjectGraph()
    const meter = new Meter(control, 'measuring', 'items')
    const reachability = new Reachability(objects, undefined, (parent, children) => graph.#link(parent, children))
    for await (const reached of reachability.walk(roots)) {
      for (const {id, kind, stored} of reached) {
        const entry = graph.#numberOf({id})
        const {weight, type, length, sharedFrame} = stored
        const isNew = graph.weights.at(entry) === 0
        graph.weights.set(entry, sharedFrame ? TABLE_ROW_BYTES : weight)
        if (kind === 'blob' && type === 'bytes') graph.contentLengths.set(entry, length)
        if (!sharedFrame) continue
        // A frame of look-alikes is a node of its own, a child of each of its entries, and has their weight.
        const frame = graph.#numberOf({id: sha256(Buffer.from(sharedFrame.key))})
        if (isNew) graph.#addChild(entry, frame)
        graph.weights.set(frame, sharedFrame.length)
        if (kind === 'blob') graph.#contentFrames.add(frame)
      }
      await meter.advance(reached.length)
    }
    graph.#visits = new Uint32Array(graph.size)
    return graph
  }

  get size(): number {
    return this.#ids.size
  }

  /** Whether the weight of a node is that of files' bytes. */
  isContent(entry: number): boolean {
    return this.contentLengths.at(entry) > 0 || this.#contentFrames.has(entry)
  }

  /** Calls `visit` once for each entry that the roots reach. They must be among those that the graph was read from. */
  walk(roots: readonly Link[], visit: (entry: number) => void): void {
    const walk = ++this.#walks
    const pending = roots.map((root) => this.#numberOf(root))
    for (let entry; (entry = pending.pop()) !== undefined;) {
      if (this.#visits[entry] === walk) continue
      this.#visits[entry] = walk
      visit(entry)
      for (let link = this.#firstLinks.at(entry); link > 0; link = this.#nextLinks.at(link))
        pending.push(this.#linkChildren.at(link))
    }
  }

  #numberOf({id}: Pick<Link, 'id'>): number {
    return this.#ids.add(id) ? this.#ids.size - 1 : this.#ids.numberOf(id)!
  }

  /** A large tree is linked twice: to its chunks, and to its entries. */
  #link(parent: Link, children: Iterable<Link>): void {
    const entry = this.#numberOf(parent)
    for (const child of children) this.#addChild(entry, this.#numberOf(child))
  }

  #addChild(entry: number, child: number): void {
    const link = ++this.#links
    this.#linkChildren.set(link, child)
    this.#nextLinks.set(link, this.#firstLinks.at(entry))
    this.#firstLinks.set(entry, link)
  }
}

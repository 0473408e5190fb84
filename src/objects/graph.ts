// The links between stored entries, held in memory. Each entry is read once, so the size of what many overlapping sets of
// roots reach costs little more than that of one.
import {sha256} from '../compute/hash.js'
import type {Link} from '../format/id.js'
import type {TypedLink} from '../format/objects/links.js'
import {type Control, Meter} from '../platform/control.js'
import type {Objects} from '../repository/objects.js'
import {IdSet} from './id-set.js'
import {TABLE_ROW_BYTES} from './locations.js'
import {Reachability} from './reachability.js'

export class ObjectGraph {
  /** Entries go by their numbers in this set. */
  readonly #ids = new IdSet()
  readonly #children = new Map<number, Uint32Array>()
  /** For each entry, the last walk that came to it. */
  #visits = new Uint32Array()
  #walks = 0
  /** For each entry in a frame of look-alikes, that frame. It is a node of its own, and has their weight. */
  readonly #frames: number[] = []
  readonly #contentFrames = new Set<number>()
  /** About how many bytes of its pack each entry accounts for. */
  readonly weights: number[] = []
  /** How many bytes of a file each entry holds, before compression. It is 0 for a tree, a record or a chunk list. */
  readonly contentLengths: number[] = []

  /** Throws if anything that the roots need is missing or unreadable. */
  static async read(objects: Objects, roots: Iterable<TypedLink>, control: Control): Promise<ObjectGraph> {
    const graph = new ObjectGraph()
    const meter = new Meter(control, 'measuring', 'items')
    const reachability = new Reachability(objects, undefined, (parent, children) => graph.#link(parent, children))
    for await (const reached of reachability.walk(roots)) {
      for (const {id, kind, stored} of reached) {
        const entry = graph.#numberOf({id})
        const {weight, type, length, sharedFrame} = stored
        graph.weights[entry] = sharedFrame ? TABLE_ROW_BYTES : weight
        if (kind === 'blob' && type === 'bytes') graph.contentLengths[entry] = length
        if (!sharedFrame) continue
        const frame = (graph.#frames[entry] = graph.#numberOf({id: sha256(Buffer.from(sharedFrame.key))}))
        graph.weights[frame] = sharedFrame.length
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
    return this.contentLengths[entry]! > 0 || this.#contentFrames.has(entry)
  }

  /** Calls `visit` once for each entry that the roots reach. They must be among those that the graph was read from. */
  walk(roots: readonly Link[], visit: (entry: number) => void): void {
    const walk = ++this.#walks
    const pending: Array<Iterable<number>> = [roots.map((root) => this.#numberOf(root))]
    for (let entries; (entries = pending.pop());) {
      for (const entry of entries) {
        if (this.#visits[entry] === walk) continue
        this.#visits[entry] = walk
        visit(entry)
        const children = this.#children.get(entry)
        if (children) pending.push(children)
        if (this.#frames[entry]! >= 0) pending.push([this.#frames[entry]!])
      }
    }
  }

  #numberOf({id}: Pick<Link, 'id'>): number {
    if (!this.#ids.add(id)) return this.#ids.numberOf(id)!
    this.weights.push(0)
    this.#frames.push(-1)
    return this.contentLengths.push(0) - 1
  }

  /** A large tree is linked twice: to its chunks, and to its entries. */
  #link(parent: Link, children: Iterable<Link>): void {
    const entry = this.#numberOf(parent)
    const added = Array.from(children, (child) => this.#numberOf(child))
    this.#children.set(entry, Uint32Array.from([...(this.#children.get(entry) ?? []), ...added]))
  }
}

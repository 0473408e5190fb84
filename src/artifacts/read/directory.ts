// One directory of an artifact, which is read at a cost that does not depend on the rest.
import type {Link, ObjectId, Verified} from '../../format/id.js'
import {entryAt, isRegular, type RawPath, type TreeEntry, visitTree} from '../../format/objects/tree.js'
import {readObject} from '../../objects/read-objects.js'
import type {Objects} from '../../repository/objects.js'

/** A tree of this size has some 20,000 entries. The latest such are kept, since paging through one reads it again and again. */
const LARGE_BYTES = 1024 * 1024
const KEPT_BYTES = 48 * 1024 * 1024

const kept = new Map<ObjectId, Directory>()

/** A tree whose entries are decoded only when they are asked for. */
export class Directory {
  readonly #bytes: Verified
  /** Where the entries are: in the order of their names, and with the directories first. */
  readonly #byName: number[] = []
  readonly #listed: number[]

  private constructor(bytes: Verified) {
    const [directories, others]: [number[], number[]] = [[], []]
    visitTree(bytes, ({type}, offset) => {
      this.#byName.push(offset)
      ;(type === 'directory' ? directories : others).push(offset)
    })
    this.#bytes = bytes
    this.#listed = directories.concat(others)
  }

  static async read(objects: Objects, tree: Link): Promise<Directory> {
    if (tree.size < LARGE_BYTES || tree.size > KEPT_BYTES) return new Directory(await readObject(objects, tree))
    const directory = kept.get(tree.id) ?? new Directory(await readObject(objects, tree))
    kept.delete(tree.id)
    let total = 0
    for (const [id, each] of [...kept.set(tree.id, directory)].reverse())
      if ((total += each.#bytes.length) > KEPT_BYTES) kept.delete(id)
    return directory
  }

  get size(): number {
    return this.#byName.length
  }

  /** The page that a web server would show for it, if it has one. */
  get indexPage(): RawPath | undefined {
    const entry = this.find('index.html')?.entry
    return entry && isRegular(entry.type) ? entry.name : undefined
  }

  /** The entry with a name, and how many come before it. */
  find(name: RawPath): {entry: TreeEntry; index: number} | undefined {
    for (let low = 0, high = this.size; low < high;) {
      const index = (low + high) >>> 1
      const entry = entryAt(this.#bytes, this.#byName[index]!)
      if (entry.name === name) return {entry, index}
      if (entry.name < name) low = index + 1
      else high = index
    }
    return undefined
  }

  /** Some of the entries, with directories before files. */
  list(start: number, limit: number): TreeEntry[] {
    return this.#listed.slice(start, start + limit).map((offset) => entryAt(this.#bytes, offset))
  }
}

import type {RawPath} from '../format/tree.js'
import {Glob} from '../format/glob.js'
import {toText} from '../repository/paths.js'

/** Where a path stands: selected, possibly above something that is, or out with everything below it. */
export type Standing = 'in' | 'above' | 'out'

/** Include and exclude patterns, applied from the root down: a directory that matches brings its contents. */
export class Selection {
  readonly root: Standing
  readonly #include: Glob[]
  readonly #exclude: Glob[]
  readonly #unmatched: Set<Glob>
  readonly #paths: Set<RawPath>
  readonly #unstored: Set<RawPath>
  readonly #ancestors = new Set<RawPath>()

  /** `paths` selects exactly those, with their contents, and stays fast however many they are. */
  constructor({
    include = [],
    exclude = [],
    paths = [],
  }: {
    include?: readonly string[]
    exclude?: readonly string[]
    paths?: readonly RawPath[]
  }) {
    this.#paths = new Set(paths)
    this.#unstored = new Set(paths)
    for (const path of paths) {
      for (let end = path.indexOf('/'); end >= 0; end = path.indexOf('/', end + 1))
        this.#ancestors.add(path.slice(0, end))
    }
    this.#include = include.map((glob) => new Glob(glob))
    this.#exclude = exclude.map((glob) => new Glob(glob))
    this.#unmatched = new Set(this.#include)
    this.root = include.length + paths.length === 0 ? 'in' : 'above'
  }

  /** The include patterns that no path given to `noteStored` has matched. */
  get unmatched(): string[] {
    return [...Array.from(this.#unmatched, ({source}) => source), ...Array.from(this.#unstored, toText)]
  }

  standing(path: RawPath, parent: Standing): Standing {
    if (parent === 'out' || (parent === 'in' && this.#exclude.length === 0)) return parent
    const text = toText(path)
    if (this.#exclude.some((glob) => glob.matches(text))) return 'out'
    if (parent === 'in' || this.#paths.has(path) || this.#include.some((glob) => glob.matches(text))) return 'in'
    return this.#ancestors.has(path) || this.#include.some((glob) => glob.mayMatchBelow(text)) ? 'above' : 'out'
  }

  /** The standing of a path that is not being reached by a walk from the root. */
  standingOf(path: RawPath): Standing {
    const segments = path === '' ? [] : path.split('/')
    return segments.reduce<Standing>(
      (parent, _, i) => this.standing(segments.slice(0, i + 1).join('/'), parent),
      this.root,
    )
  }

  noteStored(path: RawPath): void {
    this.#unstored.delete(path)
    for (const glob of this.#unmatched) if (glob.matches(toText(path))) this.#unmatched.delete(glob)
  }
}

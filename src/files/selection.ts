import {SfaError} from '../base/error.js'
import {Glob, NOT_A_LIST} from '../base/glob.js'
import type {RawPath} from '../format/objects/tree.js'
import {toText, withAncestors} from '../platform/paths.js'
import {requireSlashes} from '../platform/system/names.js'

/** Whether a path is selected (`in`), may have something selected below it (`above`), or has nothing (`out`). */
export type MatchState = 'in' | 'above' | 'out'

/** A pattern with a comma that has not matched yet, and so may be a list that was given as one pattern. */
interface PossibleList {
  glob: Glob
  items: Glob[]
  /** A path that it would have treated otherwise, had it been read as a list. */
  missed?: string
}

interface Patterns {
  include?: readonly string[]
  exclude?: readonly string[]
  /** Selects exactly these, with their contents. Unlike globs, they stay fast however many there are. */
  paths?: readonly RawPath[]
  /** Whether `include` selects within the `paths`, and not beside them. */
  narrows?: boolean
  /** As for `Glob`. */
  stored?: boolean
}

/** Include and exclude patterns, applied from the root down: a directory that matches brings its contents. */
export class Selection {
  readonly root: MatchState
  readonly #include: Glob[]
  readonly #exclude: Glob[]
  readonly #unmatched: Set<Glob>
  readonly #paths: Set<RawPath>
  readonly #isNarrowed: boolean
  readonly #unstored: Set<RawPath>
  readonly #ancestors = new Set<RawPath>()
  readonly #possibleLists = new Set<PossibleList>()

  constructor({include = [], exclude = [], paths = [], narrows = false, stored = false}: Patterns) {
    this.#isNarrowed = narrows && include.length > 0 && paths.length > 0
    for (const pattern of stored ? [] : [...include, ...exclude]) requireSlashes(pattern)
    this.#paths = new Set(paths)
    this.#unstored = new Set(paths)
    for (const path of paths) {
      for (let end = path.indexOf('/'); end >= 0; end = path.indexOf('/', end + 1))
        this.#ancestors.add(path.slice(0, end))
    }
    this.#include = include.map((glob) => new Glob(glob, {stored}))
    this.#exclude = exclude.map((glob) => new Glob(glob, {stored}))
    for (const glob of stored ? [] : [...this.#include, ...this.#exclude]) {
      // An item of stars alone, as in the pattern `*,v`, would match whatever was meant.
      const items = glob.listed.filter((item) => /[^*/]/.test(item)).map((item) => new Glob(item))
      if (glob.listed.length > 0) this.#possibleLists.add({glob, items})
    }
    this.#unmatched = new Set(this.#include)
    this.root = include.length + paths.length === 0 ? 'in' : 'above'
  }

  /** The include patterns that no path given to `noteStored` has matched. */
  get unmatched(): string[] {
    return [...Array.from(this.#unmatched, ({source}) => source), ...Array.from(this.#unstored, toText)]
  }

  /** The state of a path, given that of its parent. */
  stateBelow(path: RawPath, parent: MatchState): MatchState {
    const state = this.#match(path, parent)
    for (const list of this.#possibleLists) {
      const text = toText(path)
      const asList = this.#exclude.includes(list.glob) ? 'out' : 'in'
      if (list.glob.matches(text)) this.#possibleLists.delete(list)
      else if (state !== asList && list.items.some((item) => item.matches(text))) list.missed ??= text
    }
    return state
  }

  /** Whether every entry of this directory is out, whatever it is called, so that it need not be opened. */
  excludesAllIn(directory: RawPath): boolean {
    return this.#exclude.some((glob) => glob.matchesAllIn(toText(directory)))
  }

  /** After a walk, names each pattern with a comma that matched nothing, and refuses one that was meant as a list. */
  checkCommas(onWarning?: (message: string) => void): void {
    for (const {glob, missed} of this.#possibleLists) {
      const message = `The pattern "${glob.source}" matches nothing`
      if (missed !== undefined) {
        throw new SfaError('nothing-matched', `${message}, though a part of it matches ${missed}`, {
          details: {patterns: [glob.source]},
          hint: `${NOT_A_LIST} For a comma in a name, write \\,`,
        })
      }
      onWarning?.(`${message}. ${NOT_A_LIST}`)
    }
  }

  /** The state of a single path, for a caller that is not walking down from the root. */
  stateOf(path: RawPath): MatchState {
    if (path === '') return this.root
    return withAncestors(path).reduce<MatchState>((parent, each) => this.stateBelow(each, parent), this.root)
  }

  noteStored(path: RawPath): void {
    if (this.#unstored.size > 0) this.#unstored.delete(path)
    for (const glob of this.#unmatched) if (glob.matches(toText(path))) this.#unmatched.delete(glob)
  }

  #isOutsidePaths(path: RawPath): boolean {
    if (!this.#isNarrowed || this.#ancestors.has(path)) return false
    return !withAncestors(path).some((each) => this.#paths.has(each))
  }

  #match(path: RawPath, parent: MatchState): MatchState {
    if (this.#isOutsidePaths(path)) return 'out'
    if (parent === 'out' || (parent === 'in' && this.#exclude.length === 0)) return parent
    const text = toText(path)
    if (this.#exclude.some((glob) => glob.matches(text))) return 'out'
    const isChosen = (!this.#isNarrowed && this.#paths.has(path)) || this.#include.some((glob) => glob.matches(text))
    if (parent === 'in' || isChosen) return 'in'
    return this.#ancestors.has(path) || this.#include.some((glob) => glob.mayMatchBelow(text)) ? 'above' : 'out'
  }
}

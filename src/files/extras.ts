import {lstatSync} from 'node:fs'
import type {RawPath} from '../format/tree.js'
import {joinRaw, lastSegment, onDisk} from '../repository/paths.js'
import {sortedNames, specialKind} from './scan.js'
import type {Selection, Standing} from './selection.js'
import {isWithheld, type PrivatePaths} from './withheld.js'

export interface Removal {
  /** Relative to the destination. */
  path: RawPath
  absolute: RawPath
  isDirectory: boolean
}

/** A selection, and the path within it of the destination. */
export interface Scope {
  selection: Selection
  base: RawPath
}

/**
 * Lists, children first, what may be removed of `path` and below: whatever lies in every scope and is something that
 * a push would have stored. `whole` says whether that is all of it.
 */
export function removable(
  path: RawPath,
  absolute: RawPath,
  scopes: readonly Scope[],
  privatePaths: PrivatePaths,
): {removals: Removal[]; whole: boolean} {
  const removals: Removal[] = []
  const visit = (path: RawPath, absolute: RawPath, standings: Standing[]): boolean => {
    const stats = lstatSync(onDisk(absolute), {throwIfNoEntry: false})
    if (!stats) return true
    if (standings.includes('out') || isWithheld(lastSegment(path))) return false
    if (privatePaths.includes(stats) || specialKind(stats)) return false
    let whole = !standings.includes('above')
    for (const name of stats.isDirectory() ? sortedNames(absolute) : []) {
      const child = joinRaw(path, name)
      const below = scopes.map(({selection, base}, i) => selection.standing(joinRaw(base, child), standings[i]!))
      if (!visit(child, joinRaw(absolute, name), below)) whole = false
    }
    if (whole) removals.push({path, absolute, isDirectory: stats.isDirectory()})
    return whole
  }
  const standings = scopes.map(({selection, base}) => selection.standingOf(joinRaw(base, path)))
  return {removals, whole: visit(path, absolute, standings)}
}

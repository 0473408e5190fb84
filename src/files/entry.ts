import type {Attributes} from '../format/attributes.js'
import {isRegular, type Node, type RawPath} from '../format/tree.js'

/** One entry of a listing: the root, with an empty path, and then each entry followed by its descendants. */
export interface Entry extends Node, Attributes {
  path: RawPath
}

export interface Totals {
  /** Regular files and symbolic links. */
  files: number
  /** The sum of the regular files' sizes. */
  bytes: number
}

export function totalsOf(entries: Iterable<Entry>): Totals {
  const totals = {files: 0, bytes: 0}
  for (const {type, size} of entries) {
    if (type !== 'directory') totals.files++
    if (isRegular(type)) totals.bytes += size
  }
  return totals
}

/** The indices of a directory's own entries. */
export function* childrenOf(entries: readonly Entry[], directory: number): Generator<number> {
  const last = directory + entries[directory]!.descendants
  for (let child = directory + 1; child <= last; child += 1 + entries[child]!.descendants) yield child
}

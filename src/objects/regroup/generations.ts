// Which packs are regrouped together. A store and a remote decide this alike.
import {isRegrouped, isRegroupedWide} from '../../format/storage/regrouped.js'

/** The most entries and stored bytes in a generation, which bound its memory and the free space that it needs. */
const GENERATION_ENTRIES = 200_000
export const GENERATION_BYTES = 2 * 1024 ** 3
/** A plain gc waits until there is this much that is new. */
const LEAST_NEW_BYTES = 256 * 1024
/** It compares that with at most this many times as much that is old, so its cost follows what was pushed. */
const OLD_PER_NEW = 16

interface Pack {
  name: string
  size: number
  entries: number
}

export interface Choice<Each extends Pack> {
  pack: Each
  isNew: boolean
  isSparse: boolean
}

export interface GenerationOptions {
  aggressive?: boolean
  /** Whether a plain gc has compared the entries of a pack with others already. */
  isExamined: (name: string) => boolean
  /** The packs that gc has to rewrite. Only regrouping can do so for one that it wrote, without undoing its gain. */
  sparse: ReadonlySet<string>
  mostEntries?: number
  mostBytes?: number
}

/** Cuts `packs`, which are newest first, into the generations that need work. */
export function chooseGenerations<Each extends Pack>(
  packs: readonly Each[],
  {aggressive, isExamined, sparse, mostEntries = GENERATION_ENTRIES, mostBytes = GENERATION_BYTES}: GenerationOptions,
): Array<Array<Choice<Each>>> {
  const unmet = packs.filter(({name}) =>
    aggressive ? !isRegroupedWide(name) : !isRegrouped(name) && !isExamined(name),
  )
  const total = (some: readonly Pack[], field: 'size' | 'entries'): number => some.reduce((sum, p) => sum + p[field], 0)
  const fresh = new Set(aggressive || total(unmet, 'size') >= LEAST_NEW_BYTES ? unmet : [])
  const factor = aggressive && fresh.size > 0 ? Infinity : OLD_PER_NEW
  const room = {size: factor * total([...fresh], 'size'), entries: factor * total([...fresh], 'entries')}

  const generations: Array<Array<Choice<Each>>> = []
  let [bytes, entries] = [Infinity, Infinity]
  for (const pack of packs) {
    const choice = {pack, isNew: fresh.has(pack), isSparse: isRegrouped(pack.name) && sparse.has(pack.name)}
    if (!choice.isNew && !choice.isSparse) {
      if (pack.size > room.size || pack.entries > room.entries) continue
      room.size -= pack.size
      room.entries -= pack.entries
    }
    if ((bytes += pack.size) > mostBytes || (entries += pack.entries) > mostEntries) {
      generations.push([])
      ;[bytes, entries] = [pack.size, pack.entries]
    }
    generations.at(-1)!.push(choice)
  }
  return generations.filter((generation) => generation.some(({isNew, isSparse}) => isNew || isSparse))
}

// Which partly dead packs gc rewrites, and in what steps. A store and a remote decide this alike.
import {ADVICE} from '../base/advice.js'
import {isRegrouped} from '../format/storage/regrouped.js'
import type {CollectOptions} from '../repository/repository.js'

/** A pack is rewritten once this much of it is dead, which bounds both the waste and the copying for each byte freed. */
const SPARSE = 0.1
/** Dead look-alikes take an unknown part of their frames, so a regrouped pack is also rewritten once they are this many. */
const SPARSE_ENTRIES = 0.25

/** How much of a pack is still needed. */
export interface PackUse {
  name: string
  size: number
  entries: number
  liveEntries: number
  /** An estimate, because entries are compressed together. */
  liveBytes: number
}

export function deadBytes({size, entries, liveEntries, liveBytes}: PackUse): number {
  return liveEntries > 0 && liveEntries === entries ? 0 : Math.max(1, Math.round(size - liveBytes))
}

/** The packs to rewrite, the most wasteful first. `totalBytes` is the size of all packs in use. */
export function chooseSparse<Pack extends PackUse>(
  packs: readonly Pack[],
  totalBytes: number,
  {compact = false, maxBytes = Infinity}: CollectOptions,
): Pack[] {
  const share = (pack: Pack): number => deadBytes(pack) / pack.size
  const isSparse = (pack: Pack): boolean =>
    share(pack) >= SPARSE || (isRegrouped(pack.name) && 1 - pack.liveEntries / pack.entries >= SPARSE_ENTRIES)
  let total = totalBytes
  return packs
    .toSorted((a, b) => share(b) - share(a))
    .filter((pack) => {
      const chosen = deadBytes(pack) > 0 && (compact || isSparse(pack) || total > maxBytes)
      if (chosen) total -= deadBytes(pack)
      return chosen
    })
}

/** Groups packs so that each step copies about `stepBytes`, or about `stepEntries` if those come first. */
export function* repackSteps<Pack extends PackUse>(
  packs: readonly Pack[],
  stepBytes: number,
  stepEntries = Infinity,
): Generator<Pack[]> {
  let step: Pack[] = []
  let [bytes, entries] = [0, 0]
  for (const pack of packs) {
    step.push(pack)
    bytes += pack.liveBytes
    entries += pack.liveEntries
    if (bytes < stepBytes && entries < stepEntries) continue
    yield step
    step = []
    bytes = entries = 0
  }
  if (step.length > 0) yield step
}

export const wideFramesWarning = (location: string): string =>
  `${location} is now in format 2. ${ADVICE.upgradeForWideFrames}`

// A sketch is a few numbers, its features, that are drawn from an entry's bytes so that look-alikes share many of them.
// The method is one-permutation MinHash, over every run of 32 bytes.
import {createHash} from 'node:crypto'

export const FEATURES = 32
/** A 32-bit gear hash has forgotten a byte after this many more. */
const RUN_BYTES = 32
/** A run's hash chooses a feature with its top five bits, and competes for it with the rest. */
const RANK_BITS = 27
const RANK_MASK = 2 ** RANK_BITS - 1
const GEAR = Int32Array.from({length: 256}, (_, byte) => createHash('sha256').update(`${byte}`).digest().readInt32LE())

const lowest = new Int32Array(FEATURES)
const ends = new Int32Array(FEATURES)

/** Fills `features`. One that no run competes for is 0, as all are for an entry shorter than a run. */
export function sketch(bytes: Uint8Array, features: Int32Array): void {
  lowest.fill(RANK_MASK + 1)
  for (let at = 0, hash = 0; at < bytes.length; at++) {
    hash = ((hash << 1) + GEAR[bytes[at]!]!) | 0
    if ((hash & RANK_MASK) >= lowest[hash >>> RANK_BITS]! || at < RUN_BYTES - 1) continue
    lowest[hash >>> RANK_BITS] = hash & RANK_MASK
    ends[hash >>> RANK_BITS] = at + 1
  }
  // The winning hashes are all small, so unrelated entries would often share one. Each winning run is hashed afresh.
  for (let i = 0; i < FEATURES; i++) features[i] = lowest[i]! > RANK_MASK ? 0 : hashRun(bytes, ends[i]!)
}

function hashRun(bytes: Uint8Array, end: number): number {
  let hash = 0
  for (let at = end - RUN_BYTES; at < end; at++) hash = Math.imul(hash ^ (hash >>> 15) ^ bytes[at]!, 0x9e3779b1) + 1
  return hash | 1
}

/** About what share of their bytes two entries have in common, from 0 to 1. One shared feature is taken for chance. */
export function likeness(a: Int32Array, b: Int32Array): number {
  let [shared, present] = [0, 0]
  for (let i = 0; i < FEATURES; i++) {
    if (a[i] === 0 && b[i] === 0) continue
    present++
    if (a[i] === b[i]) shared++
  }
  return shared > 1 ? shared / present : 0
}

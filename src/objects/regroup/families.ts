// A family is an entry, its look-alikes in the same or older versions, their look-alikes, and so on.
import type {Meter} from '../../platform/control.js'
import type {Member, Members} from './members.js'
import {FEATURES, likeness} from './sketch.js'

/** Entries that are less alike than this gain too little from sharing a frame. */
const LEAST_LIKENESS = 1 / 8

/** A member in its family. */
export interface Relative extends Member {
  /** How alike it and its parent are. It is 0 for the family's first. */
  likeness: number
  /** The least likeness on the way up to a member of the family's newest version, for which it is 1. */
  bond: number
}

/** Hangs each member under the earlier one that is most like it. In a family, each is followed by its descendants. */
export async function findFamilies({members, sketches}: Members, meter: Meter): Promise<Relative[][]> {
  const sketchOf = ({sketchAt}: Member): Int32Array => sketches.subarray(sketchAt, sketchAt + FEATURES)
  // For each feature, the last member that had it. Features that collide only lose a candidate.
  const bits = Math.ceil(Math.log2(1.5 * FEATURES * (members.length + 1)))
  const lastWith = new Int32Array(2 ** bits).fill(-1)
  const children = new Map<Member, Relative[]>()
  const roots: Relative[] = []
  for (const [number, member] of members.entries()) {
    const features = sketchOf(member)
    const candidates = new Set<Member | undefined>()
    for (const [i, feature] of features.entries()) {
      if (feature === 0) continue
      const slot = feature >>> (32 - bits)
      const last = members[lastWith[slot]!]
      if (last?.group === member.group && sketches[last.sketchAt + i] === feature) candidates.add(last)
      lastWith[slot] = number
    }
    const relative = Object.assign(member, {likeness: 0, bond: 1})
    let parent: Member | undefined
    for (const candidate of candidates) {
      const shared = candidate === member ? 0 : likeness(features, sketchOf(candidate!))
      if (shared >= LEAST_LIKENESS && shared > relative.likeness) [parent, relative.likeness] = [candidate, shared]
    }
    if (!parent) roots.push(relative)
    else if (!children.get(parent)?.push(relative)) children.set(parent, [relative])
    await meter.advance(1)
  }
  return roots.map((root) => descendants(root, children))
}

function descendants(root: Relative, children: ReadonlyMap<Member, Relative[]>): Relative[] {
  const family: Relative[] = []
  for (let pending = [root], parent; (parent = pending.pop());) {
    family.push(parent)
    for (const child of children.get(parent)?.toReversed() ?? []) {
      child.bond = child.age === root.age ? 1 : Math.min(parent.bond, child.likeness)
      pending.push(child)
    }
  }
  return family
}

// Reads the entries that are to be regrouped, sketches them, and puts them in order from the newest version to the oldest.
import {decodeFrame, discardContent, frameIsIntact} from '../../compute/frames.js'
import type {ObjectId} from '../../format/id.js'
import type {TypedLink} from '../../format/objects/links.js'
import {type Control, Meter} from '../../platform/control.js'
import type {EntryGroup, Objects} from '../../repository/objects.js'
import {Reachability} from '../reachability.js'
import {missingObject} from '../read-objects.js'
import {FEATURES, sketch} from './sketch.js'

/** The most links that are followed to learn the entries' ages, which bounds time and memory beside huge versions. */
const MOST_LINKS = 1_000_000

/** A pack to regroup. */
export interface SourcePack {
  name: string
  size: number
  /** The entries that are needed from it. */
  live: ReadonlyArray<[ObjectId, EntryGroup]>
  /** Whether its entries have yet to meet their look-alikes. */
  isNew: boolean
  /** Whether it has to be rewritten in any case, for its dead bytes. */
  isSparse: boolean
}

/** A stored frame. */
export interface SourceFrame {
  pack: SourcePack
  length: number
  /** The length of the content that is needed from it, and whether that is all. */
  liveBytes: number
  isWhole: boolean
}

/** A live entry. */
export interface Member {
  id: ObjectId
  group: EntryGroup
  length: number
  frame: SourceFrame
  /** The rank of the newest version that has it. Past the known versions, each pack counts as one more. */
  age: number
  /** Where its sketch starts in `sketches`. */
  sketchAt: number
}

export interface Members {
  /** The lowest age first, and then in the order of the version's files. */
  members: Member[]
  sketches: Int32Array
  /** The packs with a frame that fails its checksum. Their entries are left out. */
  damaged: Set<SourcePack>
}

/** `packs` and `versions`, which are given by their roots, are both newest first. */
export async function readMembers(
  objects: Objects,
  packs: readonly SourcePack[],
  versions: ReadonlyArray<readonly TypedLink[]>,
  control: Control,
): Promise<Members> {
  const meter = new Meter(
    control,
    'comparing',
    'bytes',
    packs.reduce((sum, {size}) => sum + size, 0),
  )
  const sketches = new Int32Array(FEATURES * packs.reduce((sum, {live}) => sum + live.length, 0))
  const unaged = new Map<ObjectId, Member>()
  const damaged = new Set<SourcePack>()
  for (const [index, pack] of packs.entries()) {
    const groups = new Map(pack.live)
    for await (const {frame: bytes, entries, whole} of objects.readFrames([...groups.keys()])) {
      if (!frameIsIntact(bytes)) damaged.add(pack)
      if (damaged.has(pack)) break
      const frame = {pack, length: bytes.length, liveBytes: 0, isWhole: whole}
      const content = await decodeFrame(bytes)
      for (const {id, type, offset, length} of entries.toSorted((a, b) => a.offset - b.offset)) {
        const group = type === 'chunks' ? 'lists' : groups.get(id)!
        groups.delete(id)
        frame.liveBytes += length
        if (unaged.has(id)) continue
        const sketchAt = FEATURES * unaged.size
        if (group !== 'lists') sketch(content.subarray(offset, offset + length), sketches.subarray(sketchAt))
        unaged.set(id, {id, group, length, frame, age: versions.length + index, sketchAt})
      }
      discardContent(bytes, content)
      await meter.advance(bytes.length)
    }
    if (!damaged.has(pack)) for (const id of groups.keys()) throw missingObject(id)
  }
  const members = [...(await takeByAge(objects, unaged, versions, control)), ...unaged.values()]
  return {members: members.filter(({frame}) => !damaged.has(frame.pack)), sketches, damaged}
}

/** Takes the entries that `versions` reach out of `unaged`, and gives each its age. */
async function takeByAge(
  objects: Objects,
  unaged: Map<ObjectId, Member>,
  versions: ReadonlyArray<readonly TypedLink[]>,
  control: Control,
): Promise<Member[]> {
  const meter = new Meter(control, 'comparing', 'items')
  const reachability = new Reachability(objects)
  const aged: Member[] = []
  let links = 0
  for (const [age, roots] of versions.entries()) {
    for await (const reached of reachability.walk(roots)) {
      for (const {id} of reached) {
        const member = unaged.get(id)
        if (unaged.delete(id)) aged.push(Object.assign(member!, {age}))
      }
      if (unaged.size === 0 || (links += reached.length) > MOST_LINKS) return aged
      await meter.advance(reached.length)
    }
  }
  return aged
}

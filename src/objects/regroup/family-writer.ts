// Writes families as frames, such that the newest version among them stays cheap to read.
import {encodeFrame, encodeLookAlikes} from '../../compute/frames.js'
import type {ObjectId} from '../../format/id.js'
import {FRAME_HEADER_BYTES, MAX_FRAME_CONTENT, MAX_WIDE_CONTENT} from '../../format/storage/frame.js'
import type {PackEntry} from '../../format/storage/pack.js'
import type {Meter} from '../../platform/control.js'
import type {EntrySink, Objects} from '../../repository/objects.js'
import {missingObject} from '../read-objects.js'
import {verifyFrame} from '../verify-foreign.js'
import type {Relative} from './families.js'

/** How much content is in memory at a time. */
const WINDOW_BYTES = 64 * 1024 * 1024
/** The frames of a version hold at most this many times its own content, which a pull has to decompress. */
const MOST_CONTENT = 12
/** They are at most this many times as large as that content would be alone, which a pull has to download. */
const MOST_STORED = 1.9
/** So much more is allowed in any case, since a smaller frame would save a reader nothing. */
const SPARE_BYTES = 16 * 1024

type Family = readonly Relative[]

interface Frame {
  bytes: Uint8Array
  entries: PackEntry[]
}

const lengthOf = (members: Family): number => members.reduce((sum, {length}) => sum + length, 0)
const sizeOf = (frames: readonly Frame[]): number => frames.reduce((sum, {bytes}) => sum + bytes.length, 0)
const ageOf = (family: Family): number => family.reduce((least, {age}) => Math.min(least, age), Infinity)

export class FamilyWriter {
  hasWideFrames = false
  readonly #objects: Objects
  readonly #sink: EntrySink
  readonly #wide: boolean
  readonly #meter: Meter
  readonly #window = new Uint8Array(WINDOW_BYTES)
  readonly #loaded = new Map<ObjectId, Uint8Array>()
  readonly #frame = new Uint8Array(FRAME_HEADER_BYTES + MAX_WIDE_CONTENT)
  /** For each age, how many stored bytes its frames so far have left of what they were allowed. */
  readonly #spare = new Map<number, number>()
  /** How much content is expected to fill a wide frame. */
  #wideBytes = MAX_WIDE_CONTENT

  constructor(objects: Objects, sink: EntrySink, wide: boolean, meter: Meter) {
    this.#objects = objects
    this.#sink = sink
    this.#wide = wide
    this.#meter = meter
  }

  /** Families share a frame only if the same version is the newest in each. */
  async write(families: readonly Family[]): Promise<void> {
    for (let rest = families, window; rest.length > 0;) {
      ;[window, rest] = take(rest, WINDOW_BYTES)
      await this.#load(window.flat())
      const byAge = new Map<number, Family[]>()
      for (const family of window) if (!byAge.get(ageOf(family))?.push(family)) byAge.set(ageOf(family), [family])
      for (const [age, same] of byAge) await this.#writeAge(age, same)
    }
  }

  async #load(members: Family): Promise<void> {
    this.#loaded.clear()
    let used = 0
    for await (const frameRead of this.#objects.readFrames(members.map(({id}) => id))) {
      for (const {id, bytes} of await verifyFrame(frameRead)) {
        this.#window.set(bytes, used)
        this.#loaded.set(id, this.#window.subarray(used, (used += bytes.length)))
      }
      await this.#meter.advance(0)
    }
    for (const {id} of members) if (!this.#loaded.has(id)) throw missingObject(id)
  }

  /** The entries of version `age` share frames with as many older ones as the bounds allow. The rest get their own. */
  async #writeAge(age: number, families: readonly Family[]): Promise<void> {
    const only = (keep: (member: Relative) => boolean): Family[] =>
      families.map((family) => family.filter(keep)).filter(({length}) => length > 0)
    const own = only((member) => member.age === age)
    const older = families.flat().filter((member) => member.age !== age)
    const room = (MOST_CONTENT - 1) * lengthOf(own.flat()) + MAX_FRAME_CONTENT
    // Those that are bound most loosely lose the least by going elsewhere, so they are the first to go.
    let near = firstOf(
      older.sort((a, b) => a.age - b.age),
      room,
      ({length}) => length,
    ).sort((a, b) => b.bond - a.bond)

    const alone = sizeOf(await this.#encode(near.length > 0 ? own : [], false))
    const allowed = MOST_STORED * alone + (this.#spare.get(age) ?? SPARE_BYTES)
    for (;;) {
      const isNear = new Set(near)
      const frames = await this.#encode(only((member) => member.age === age || isNear.has(member)))
      if (near.length > 0 && sizeOf(frames) > allowed) {
        const novelty = ({length, likeness}: Relative): number => length * (1.05 - likeness)
        const share = (0.9 * (allowed - alone)) / (sizeOf(frames) - alone)
        near = firstOf(near, share * near.reduce((sum, member) => sum + novelty(member), 0), novelty)
        continue
      }
      if (alone > 0) this.#spare.set(age, Math.max(0, allowed - sizeOf(frames)))
      frames.push(...(await this.#encode(only((member) => member.age !== age && !isNear.has(member)))))
      for (const {bytes, entries} of frames) await this.#sink.addFrame(bytes, entries)
      this.hasWideFrames ||= frames.some(
        ({entries}) => entries.at(-1)!.offset + entries.at(-1)!.length > MAX_FRAME_CONTENT,
      )
      return this.#meter.advance(lengthOf(families.flat()))
    }
  }

  /** Makes frames of these families, as regrouping does or else as a push would. */
  async #encode(families: readonly Family[], isRegrouping = true): Promise<Frame[]> {
    const frames: Frame[] = []
    const isWide = this.#wide && isRegrouping && families[0]?.[0]!.group === 'content'
    for (let rest = families; rest.length > 0;) {
      const [taken, left] = take(rest, isWide ? this.#wideBytes : MAX_FRAME_CONTENT)
      let size = 0
      const entries = taken.flat().map(({id, length}): PackEntry => {
        this.#frame.set(this.#loaded.get(id)!, FRAME_HEADER_BYTES + size)
        return {id, type: 'bytes', offset: (size += length) - length, length}
      })
      const frame = this.#frame.subarray(0, FRAME_HEADER_BYTES + size)
      const length = await (isRegrouping ? encodeLookAlikes(frame) : encodeFrame(frame, true))
      await this.#meter.advance(0)
      if (isWide) {
        const filling = Math.floor((0.9 * MAX_FRAME_CONTENT * size) / length)
        this.#wideBytes = Math.max(MAX_FRAME_CONTENT, Math.min(MAX_WIDE_CONTENT, filling))
      }
      if (length > FRAME_HEADER_BYTES + MAX_FRAME_CONTENT) continue
      frames.push({bytes: frame.slice(0, length), entries})
      rest = left
    }
    return frames
  }
}

/** The first members, up to a total cost. */
function firstOf(members: Family, most: number, costOf: (member: Relative) => number): Relative[] {
  let total = 0
  return members.filter((member) => (total += costOf(member)) <= most)
}

/** Cuts off the first families, up to a length. One is split only where more than half of that would be left unused. */
function take(families: readonly Family[], most: number): [taken: Family[], rest: Family[]] {
  let used = 0
  for (const [i, family] of families.entries()) {
    if ((used += lengthOf(family)) <= most) continue
    const room = most - used + lengthOf(family)
    const part = room > most / 2 ? firstOf(family, room, ({length}) => length) : []
    const taken = part.length > 0 ? [...families.slice(0, i), part] : families.slice(0, i)
    return [taken, [family.slice(part.length), ...families.slice(i + 1)]]
  }
  return [[...families], []]
}

// Regrouping puts look-alike entries in the same frames, where compression finds what they share. No entry comes to
// depend on another. See "Regrouping" in docs/format.md.
import type {TypedLink} from '../../format/objects/links.js'
import {type Control, Meter} from '../../platform/control.js'
import type {EntrySink, Objects} from '../../repository/objects.js'
import {transferEntries, WORTH_KEEPING_BYTES} from '../transfer.js'
import {findFamilies, type Relative} from './families.js'
import {FamilyWriter} from './family-writer.js'
import {type Member, readMembers, type SourceFrame, type SourcePack} from './members.js'

/** A plain gc rewrites a pack if this share of it has look-alikes in other frames. An aggressive one rewrites it for any. */
const WORTH_REWRITING = 0.1

export interface RegroupOptions extends Control {
  aggressive?: boolean
  /** Whether frames may be wide. */
  wide: boolean
  /** The roots of the versions that are likeliest to be pulled, likeliest first. */
  versions: ReadonlyArray<readonly TypedLink[]>
}

/** The packs whose live entries were written anew, and whether any frame that was made for them is wide. */
export interface Regrouped {
  packs: SourcePack[]
  hasWideFrames: boolean
}

/** Writes to `sink` all live entries of those of `packs` that are worth it. They are given newest first. */
export async function regroup(
  objects: Objects,
  packs: readonly SourcePack[],
  sink: EntrySink,
  options: RegroupOptions,
): Promise<Regrouped> {
  const found = await readMembers(objects, packs, options.versions, options)
  for (const {name} of found.damaged)
    options.onWarning?.(`Pack ${name} is damaged, so it was not regrouped. Run \`sfa verify\`.`)
  const all = await findFamilies(found, new Meter(options, 'comparing', 'items', found.members.length))
  const chosen = new Set(worthRewriting(packs, all, options).filter((pack) => !found.damaged.has(pack)))

  // On a remote an entry may be in several packs, of which only one is known as its frame's.
  const needed = new Set([...chosen].flatMap(({live}) => live.map(([id]) => id)))
  const families = keeping(all, ({id}) => needed.has(id))
  const broken = new Set(families.filter(isScattered).flatMap((family) => family.map(({frame}) => frame)))
  const stays = ({frame}: Member): boolean => frame.isWhole && frame.length >= WORTH_KEEPING_BYTES && !broken.has(frame)

  const members = families.flat()
  const meter = new Meter(
    options,
    'regrouping',
    'bytes',
    members.reduce((sum, {length}) => sum + length, 0),
  )
  const writer = new FamilyWriter(objects, sink, options.wide, meter)
  const moved = keeping(families, (member) => !stays(member))
  const copied = members.filter((member) => member.group === 'lists' || stays(member))
  const [frames, lists] = [copied.filter(({group}) => group !== 'lists'), copied.filter(({group}) => group === 'lists')]
  // Structure comes last, so that a remote's reader gets it along with the table.
  await writer.write(moved.filter(([first]) => first!.group === 'content'))
  for (const some of [frames, lists]) {
    const groups = some.map(({id, group}): [typeof id, typeof group] => [id, group])
    await transferEntries(objects, groups, sink, {trusted: true, keepsWide: options.wide, meter})
  }
  await writer.write(moved.filter(([first]) => first!.group === 'structure'))
  return {packs: [...chosen], hasWideFrames: writer.hasWideFrames}
}

/** Whether the new packs should take the place of the old. A gain of under a hundredth is not worth it. */
export function isBetter({packs}: Regrouped, newBytes: number): boolean {
  return packs.some(({isSparse}) => isSparse) || newBytes < 0.99 * packs.reduce((sum, {size}) => sum + size, 0)
}

function worthRewriting(
  packs: readonly SourcePack[],
  families: Relative[][],
  {aggressive}: RegroupOptions,
): SourcePack[] {
  const scattered = new Map<SourcePack, number>()
  for (const {frame, length} of families.filter(isScattered).flat())
    scattered.set(frame.pack, (scattered.get(frame.pack) ?? 0) + shareOf(frame, length))
  const least = aggressive ? 0 : WORTH_REWRITING
  return packs.filter((pack) => pack.isSparse || (scattered.get(pack) ?? 0) > least * pack.size)
}

const shareOf = (frame: SourceFrame, length: number): number => (length / frame.liveBytes) * frame.length

/** Whether a family lies in several frames, and has a member that no earlier regrouping has met. */
function isScattered(family: readonly Member[]): boolean {
  return family.some(({frame}) => frame !== family[0]!.frame) && family.some(({frame}) => frame.pack.isNew)
}

function keeping(families: readonly Relative[][], keep: (member: Member) => boolean): Relative[][] {
  return families.map((family) => family.filter(keep)).filter(({length}) => length > 0)
}

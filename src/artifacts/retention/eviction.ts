import type {ObjectId} from '../../format/id.js'
import type {LiveRef} from '../../format/storage/ref.js'
import {GroupedIds} from '../../objects/entry-groups.js'
import {IdSet} from '../../objects/id-set.js'
import {Packer} from '../../objects/packer.js'
import {Reachability} from '../../objects/reachability.js'
import {transferEntries} from '../../objects/transfer.js'
import {Weigher} from '../../objects/weigher.js'
import {type Control, Meter} from '../../platform/control.js'
import type {Objects} from '../../repository/objects.js'
import {type RepositoryReader} from '../../repository/repository.js'

/** An allowance for each ref's share of pack headers and footers. */
const OVERHEAD_BYTES = 64

/** A version, or a shared result. */
export interface Evictable {
  ref: LiveRef
  addedAt: number
  /** The version's artifact, or the one without which the result is of no use. */
  artifact: ObjectId | undefined
}

/**
 * Chooses what to evict so that the rest, with `protectedRefs`, fits in `maxSize`. From newest to oldest, each stays if
 * it fits beside those kept so far. Shared content counts once. The refs of one artifact are judged at the time of the
 * first of them in `evictable`, and are evicted with it.
 */
export async function chooseEvictions(
  repository: RepositoryReader,
  {protectedRefs, evictable}: {protectedRefs: readonly LiveRef[]; evictable: readonly Evictable[]},
  maxSize: number,
  control: Control,
): Promise<Set<LiveRef>> {
  const objects = await repository.objects([...protectedRefs, ...evictable.map(({ref}) => ref)])
  const meter = new Meter(control, 'measuring', 'items')
  const kept = new IdSet()
  const keptFrames = new Weigher()
  let size = 0
  /** Counts what these refs add, unless the total would then pass `limit`. */
  const keep = async (refs: readonly LiveRef[], limit: number): Promise<boolean> => {
    const [added, lookAlikes, weigher] = [new IdSet(), new GroupedIds(), new Weigher(keptFrames)]
    let plain = size + refs.length * OVERHEAD_BYTES
    // What the entries in frames of look-alikes add, at the least and at the most.
    let [least, most] = [0, 0]
    const roots = refs.flatMap(({content}) => content.roots)
    for await (const reached of new Reachability(objects).walk(roots, ({id}) => kept.has(id))) {
      for (const entry of reached) {
        if (kept.has(entry.id) || !added.add(entry.id)) continue
        const weight = weigher.weigh(entry.stored)
        if (!entry.stored.sharedFrame) plain += weight
        else if (lookAlikes.add(entry)) [least, most] = [least + Math.min(weight, entry.stored.weight), most + weight]
      }
      await meter.advance(reached.length)
      if (plain + least > limit) return false
    }
    const fitsWithFrames = plain + most <= limit
    const total = plain + (fitsWithFrames ? most : await sizeAlone(objects, lookAlikes, meter))
    if (total > limit) return false
    if (fitsWithFrames) weigher.commit()
    for (let number = 0; number < added.size; number++) kept.add(added.at(number))
    size = total
    return true
  }

  await keep(protectedRefs, Infinity)
  if (size > maxSize)
    control.onWarning?.(
      `What is pinned, unpublished or held by a task or worker alone takes ${Math.round(size)} bytes, more than --max-size.`,
    )
  const firsts = new Map(evictable.toReversed().map((each) => [each.artifact, each]))
  const firstOf = (each: Evictable): Evictable => (each.artifact ? firsts.get(each.artifact)! : each)
  const evicted = new Set<LiveRef>()
  for (const each of evictable.toSorted((a, b) => firstOf(b).addedAt - firstOf(a).addedAt))
    if (evicted.has(firstOf(each).ref) || !(await keep([each.ref], maxSize))) evicted.add(each.ref)
  return evicted
}

/** How many bytes some entries take when they are packed without their neighbours. */
async function sizeAlone(objects: Objects, entries: GroupedIds, meter: Meter): Promise<number> {
  let size = 0
  const count = (bytes: Uint8Array): Promise<void> => Promise.resolve(void (size += bytes.length))
  const packer = new Packer(() => Promise.resolve({write: count, finish: () => Promise.resolve()}))
  await transferEntries(objects, entries, packer, {trusted: true, meter})
  await packer.flush()
  return size
}

// Which packs a ref needs, and which of those a new map is better without.
import type {TypedLink} from '../../format/objects/links.js'
import {GroupedIds} from '../../objects/entry-groups.js'
import {describeLocation} from '../../objects/locations.js'
import type {RangedReader} from '../../objects/ranged-reader.js'
import {Reachability} from '../../objects/reachability.js'
import {Weigher} from '../../objects/weigher.js'
import type {Objects} from '../../repository/objects.js'

/** A pack from which a ref needs less than this is a minor one: its requests cost more than its bytes. */
const MINOR_BYTES = 1024 * 1024
/** The most minor packs in a map. Each costs a pull up to two requests, and the next push two. */
const MOST_MINOR_PACKS = 10

/** For each pack, the entries that some roots need from it. */
export type Needs = Map<string, GroupedIds>

export async function findNeeds(objects: Objects, roots: readonly TypedLink[]): Promise<Needs> {
  const needs: Needs = new Map()
  for await (const reached of new Reachability(objects).walk(roots)) {
    for (const entry of reached) {
      if (!needs.has(entry.stored.pack)) needs.set(entry.stored.pack, new GroupedIds())
      needs.get(entry.stored.pack)!.add(entry)
    }
  }
  return needs
}

/**
 * The packs whose needed entries should be uploaded again as one, so that a long history of small changes does not leave
 * a version in ever more packs. They are the half that contribute least, and each next one that is no larger than those
 * together. Contributions thus grow geometrically, and a byte is sent again only a few times.
 */
export function packsToRollUp(needs: Needs, reader: RangedReader): string[] {
  if (needs.size <= MOST_MINOR_PACKS) return []
  const weigh = (entries: GroupedIds): number => {
    const weigher = new Weigher()
    let bytes = 0
    for (const [id] of entries) if ((bytes += weigher.weigh(describeLocation(reader.locate(id)!))) >= MINOR_BYTES) break
    return bytes
  }
  const weighed = Array.from(needs, ([name, entries]) => ({name, bytes: weigh(entries)}))
  const minor = weighed.filter(({bytes}) => bytes < MINOR_BYTES).sort((a, b) => a.bytes - b.bytes)
  if (minor.length <= MOST_MINOR_PACKS) return []
  let total = 0
  const kept = minor.findIndex(({bytes}, i) => {
    const stays = i > minor.length - MOST_MINOR_PACKS / 2 && bytes > total
    total += bytes
    return stays
  })
  return minor.slice(0, kept < 0 ? undefined : kept).map(({name}) => name)
}

// Maps and packs never change, so what one operation has read of them it need not read again.
import type {MappedPack} from '../../format/storage/remote.js'
import {type ReadPack, readTable, type Table} from '../../objects/ranged-reader.js'
import {MAPS, packKey} from './keys.js'
import type {BackendSession} from './session.js'

/** A pack of up to this size is read whole along with its table, which costs less than a second request would. */
const SMALL_PACK_BYTES = 256 * 1024
/** How much more than the table is read from a map's first few packs. Records and trees are written last, and so lie there. */
const STRUCTURE_BYTES = 128 * 1024
const STRUCTURE_PACKS = 4
/** How many maps and small tables are kept, and how many packs of one artifact are read ahead. */
const KEPT = 64

const caches = new WeakMap<BackendSession, {maps: Map<string, MappedPack[]>; tables: Map<string, Table>}>()

function cacheOf(session: BackendSession): NonNullable<ReturnType<typeof caches.get>> {
  if (!caches.has(session)) caches.set(session, {maps: new Map(), tables: new Map()})
  return caches.get(session)!
}

/** The packs that a map names, or undefined if it is gone. */
export async function readMap(session: BackendSession, name: string): Promise<MappedPack[] | undefined> {
  const {maps} = cacheOf(session)
  const packs = maps.get(name) ?? (await session.read('map', MAPS + name))?.packs
  if (packs && maps.size < KEPT) maps.set(name, packs)
  for (const pack of packs ?? []) session.stamps.noteRecorded(pack.name, pack.stamp)
  return packs
}

/** The table of a pack, or undefined if it is gone. With the pack's `position` in its map, frames are read ahead too. */
export async function readPackTable(
  session: BackendSession,
  pack: Omit<MappedPack, 'full'>,
  position = Infinity,
): Promise<Table | undefined> {
  const {tables} = cacheOf(session)
  const isSmall = pack.size <= SMALL_PACK_BYTES && position < KEPT
  const ahead = isSmall ? SMALL_PACK_BYTES : position < STRUCTURE_PACKS ? STRUCTURE_BYTES : 0
  const known = tables.get(pack.name)
  if (known && (known.end ?? ahead === 0)) return known
  const read: ReadPack = (name, range) => session.readRange(packKey(name), range)
  const table = await readTable(read, pack, ahead)
  if (table && pack.tail <= SMALL_PACK_BYTES && (known ?? tables.size < KEPT)) tables.set(pack.name, table)
  return table
}

import {isDeepStrictEqual} from 'node:util'
import {unlessDamaged} from '../../base/error.js'
import type {ObjectId} from '../../format/id.js'
import type {TypedLink} from '../../format/objects/links.js'
import type {RangedReader} from '../../objects/ranged-reader.js'
import type {EntryGroup, Objects} from '../../repository/objects.js'
import type {Intent} from './intent.js'
import {MAPS} from './keys.js'
import {readMap} from './map-cache.js'
import {findNeeds, type Needs, packsToRollUp} from './needs.js'
import type {StoredRef} from './refs.js'
import type {ReusedPacks} from './reused-packs.js'
import type {BackendSession} from './session.js'
import {notReturned} from './upload.js'

/** What writing maps needs of a transaction. */
interface Write {
  session: BackendSession
  intent: Intent
  reused: ReusedPacks
  /** Locates objects in the packs that may be reused, and in those that were uploaded. */
  reader: RangedReader
  /** Where the objects are cheapest to read. */
  nearest: Objects
  /** Uploads entries again, verified, so that `reader` finds them in a new pack. */
  reupload: (entries: ReadonlyMap<ObjectId, EntryGroup>) => Promise<void>
}

/** Writes the maps of one transaction. A map names only packs that the transaction uploaded, or that gc will spare. */
export class MapWriter {
  readonly #write: Write
  /** The maps written so far, by their roots. */
  readonly #written = new Map<string, Promise<string>>()
  #choosing: Promise<unknown> = Promise.resolve()

  constructor(write: Write) {
    this.#write = write
  }

  /** Returns the name of a map for `roots`. `current` is the ref that it is for, if it will replace exactly that. */
  mapOf(
    roots: readonly TypedLink[],
    {current, mayRollUp}: {current?: StoredRef; mayRollUp?: boolean} = {},
  ): Promise<string> {
    const added = roots.filter((root) => !current?.content?.roots.some((kept) => isDeepStrictEqual(kept, root)))
    const keeps = added.length < roots.length ? {map: String(current!.map), added} : undefined
    const key = JSON.stringify([roots, keeps?.map])
    if (!this.#written.has(key)) {
      // Packs are chosen for one map at a time, since that may upload. Only the writing goes on side by side.
      const needs = this.#choosing.then(async () => {
        const safe = await this.#withoutUnusable(roots, keeps)
        return mayRollUp ? this.#rolledUp(roots, safe) : safe
      })
      this.#choosing = needs.catch(() => undefined)
      this.#written.set(
        key,
        needs.then((each) => this.#store(each)),
      )
    }
    return this.#written.get(key)!
  }

  /**
   * What `roots` need, once all that lay in condemned or missing packs has been uploaded again. Where a ref `keeps` some
   * roots, damaged packs of its present map may stay for those: they are named without a gap, and a task's earlier output
   * must not stop every later change.
   */
  async #withoutUnusable(roots: readonly TypedLink[], keeps?: {map: string; added: TypedLink[]}): Promise<Needs> {
    const {session, intent, reused, reupload} = this.#write
    await intent.declare()
    const needs = await this.#needsOf(roots)
    const unusable = [...(await reused.unusableAmong(needs.keys()))]
    if (unusable.length === 0) return needs
    const mapped = new Set(keeps && (await readMap(session, keeps.map))?.map(({name}) => name))
    const staying = await reused.damagedAmong(unusable.filter((pack) => mapped.has(pack)))
    const addedNeeds = staying.size > 0 ? await this.#needsOf(keeps!.added) : needs
    await reupload(new Map(unusable.flatMap((pack) => [...((staying.has(pack) ? addedNeeds : needs).get(pack) ?? [])])))
    return this.#needsOf(roots)
  }

  /** Uploads the entries of minor packs again as one. That is only for speed, so what cannot be read stays where it is. */
  async #rolledUp(roots: readonly TypedLink[], needs: Needs): Promise<Needs> {
    const {intent, reader, reupload} = this.#write
    const minor = packsToRollUp(needs, reader).filter((pack) => !intent.owns(pack))
    if (minor.length === 0) return needs
    await unlessDamaged(() => reupload(new Map(minor.flatMap((pack) => [...needs.get(pack)!]))))
    return this.#needsOf(roots)
  }

  #needsOf(roots: readonly TypedLink[]): Promise<Needs> {
    const {reader, nearest} = this.#write
    return findNeeds({find: (ids) => reader.find(ids), readFrames: (ids) => nearest.readFrames(ids)}, roots)
  }

  async #store(needs: Needs): Promise<string> {
    const {session, intent, reader} = this.#write
    const needed = [...reader.packs.values()].filter(({name}) => needs.has(name))
    // In a map the first pack with an object wins, so the newest come first.
    const ordered = [
      ...needed.filter(({name}) => intent.owns(name)).reverse(),
      ...needed.filter(({name}) => !intent.owns(name)),
    ]
    const packs = ordered.map(({name, size, tail, entries}) => {
      const stamp = session.stamps.whenIntact(name)
      return {name, size, tail, full: needs.get(name)!.size === entries, ...(stamp && {stamp})}
    })
    const name = intent.nextName()
    await session.write('map', MAPS + name, {packs})
    if (!isDeepStrictEqual(await readMap(session, name), packs)) throw notReturned(session.location)
    return name
  }
}

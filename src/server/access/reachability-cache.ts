import {hasCode} from '../../base/error.js'
import type {ObjectId} from '../../format/id.js'
import type {TypedLink} from '../../format/objects/links.js'
import {Reachability} from '../../objects/reachability.js'
import type {Objects} from '../../repository/objects.js'
import type {Repository} from '../../repository/repository.js'

/** About 100 MB. The sets in use by requests are kept whatever their size. */
const CACHED_IDS = 1_000_000

/** An LRU cache of the ids that each root reaches. A client reads one artifact in many requests. */
export class ReachabilityCache {
  readonly #store: Repository
  readonly #cache = new Map<string, {ids: Promise<Set<ObjectId>>; size: number}>()
  #size = 0

  constructor(store: Repository) {
    this.#store = store
  }

  of(root: TypedLink): Promise<ReadonlySet<ObjectId>> {
    const key = `${root.kind} ${root.id}`
    const entry = this.#cache.get(key) ?? {ids: this.#walk(root, key), size: 0}
    this.#cache.delete(key)
    this.#cache.set(key, entry)
    return entry.ids
  }

  async #walk(root: TypedLink, key: string): Promise<Set<ObjectId>> {
    const ids = new Set<ObjectId>()
    const store = this.#store.withSignal(undefined)
    try {
      for await (const reached of new Reachability(await store.objects([])).walk([root])) {
        for (const {id} of reached) ids.add(id)
      }
    } catch (error) {
      this.#cache.delete(key)
      if (hasCode(error, 'corrupt')) await store.flagForRecheck()
      throw error
    }
    const entry = this.#cache.get(key)
    if (entry) this.#size += entry.size = ids.size
    for (const [oldest, {size}] of this.#cache) {
      if (this.#size <= CACHED_IDS || oldest === key) break
      this.#cache.delete(oldest)
      this.#size -= size
    }
    return ids
  }
}

/** Limits `objects` to the ids that are `allowed`. The others look exactly like objects that do not exist. */
export function restricted(objects: Objects, allowed: (id: ObjectId) => boolean): Objects {
  return {
    async find(ids) {
      const found = (await objects.find(ids.filter(allowed))).values()
      return ids.map((id) => (allowed(id) ? found.next().value : undefined))
    },
    readFrames: (ids) => objects.readFrames([...ids].filter(allowed)),
  }
}

import type {StoredEntry} from '../repository/objects.js'
import {TABLE_ROW_BYTES} from './locations.js'

/**
 * Tells how many stored bytes each of some distinct entries adds to those before it. A frame of look-alikes counts whole
 * with its first entry, since it would be little smaller without the others.
 */
export class Weigher {
  readonly #frames = new Set<string>()
  readonly #earlier: Weigher | undefined

  /** The frames that `earlier` has counted are not counted again. */
  constructor(earlier?: Weigher) {
    this.#earlier = earlier
  }

  weigh({weight, sharedFrame}: StoredEntry): number {
    if (!sharedFrame) return weight
    const {key, length} = sharedFrame
    if (this.#frames.has(key) || (this.#earlier && this.#earlier.#frames.has(key))) return TABLE_ROW_BYTES
    this.#frames.add(key)
    return TABLE_ROW_BYTES + length
  }

  /** Leaves the frames that this one has counted to the earlier one. */
  commit(): void {
    for (const key of this.#frames) this.#earlier!.#frames.add(key)
  }
}

import type {KnownPack} from '../../objects/ranged-reader.js'
import {mapAhead, toArray} from '../../platform/pipeline.js'
import {condemnedPacks, isMarkedDamaged} from './damage-marks.js'
import {type Intent} from './intent.js'
import {packKey} from './keys.js'
import {type BackendSession, PARALLEL_REQUESTS} from './session.js'

/** One write's checks of the packs that it would reuse. Each is made once, and the write's own packs need none. */
export class ReusedPacks {
  readonly #session: BackendSession
  readonly #intent: Intent
  readonly #known: ReadonlyMap<string, KnownPack>
  readonly #unusable = new Map<string, Promise<boolean>>()
  readonly #damaged = new Map<string, Promise<boolean>>()
  #condemned: Promise<Set<string>> | undefined

  constructor(session: BackendSession, intent: Intent, known: ReadonlyMap<string, KnownPack>) {
    this.#intent = intent
    this.#known = known
    this.#session = session
  }

  /**
   * Those of `packs` that are condemned, gone or damaged. The write's intent must have been written. Condemnations
   * are read first and the packs **then**, which is what makes it safe to rely on the others.
   */
  unusableAmong(packs: Iterable<string>): Promise<Set<string>> {
    const isUnusable = async (name: string): Promise<boolean> =>
      (await (this.#condemned ??= condemnedPacks(this.#session))).has(name) ||
      (await this.#session.readRange(packKey(name), {offset: this.#known.get(name)!.size - 1, length: 1}))?.length !==
        1 ||
      this.#findsDamage(name)
    return this.#select(packs, this.#unusable, isUnusable)
  }

  /** Those of `packs` that someone has found damaged, or that have been written to and now fail their check. */
  damagedAmong(packs: Iterable<string>): Promise<Set<string>> {
    return this.#select(
      packs,
      this.#damaged,
      async (name) => (await isMarkedDamaged(this.#session, name)) || this.#findsDamage(name),
    )
  }

  #findsDamage(name: string): Promise<boolean> {
    return this.#session.stamps.findsDamage(this.#known.get(name)!)
  }

  async #select(
    packs: Iterable<string>,
    answers: Map<string, Promise<boolean>>,
    test: (pack: string) => Promise<boolean>,
  ): Promise<Set<string>> {
    const others = [...packs].filter((name) => !this.#intent.owns(name))
    const ask = (name: string): Promise<boolean> => answers.get(name) ?? answers.set(name, test(name)).get(name)!
    const found = await toArray(mapAhead(others, PARALLEL_REQUESTS, ask))
    return new Set(others.filter((_, i) => found[i]))
  }
}

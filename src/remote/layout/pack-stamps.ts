import {unlessDamaged} from '../../base/error.js'
import {sha256} from '../../compute/hash.js'
import {type KnownPack, readTable} from '../../objects/ranged-reader.js'
import {Meter} from '../../platform/control.js'
import {packKey} from './keys.js'
import type {BackendSession} from './session.js'

const STAMP_DIGITS = 12

/**
 * Tells which packs have been written to since they were last known to be intact. A pack's **stamp** is a hash of its ETag
 * or its modification time. Every read of a pack shows it, and a map records it, so comparing them costs no request.
 */
export class PackStamps {
  readonly #session: BackendSession
  /** What the latest read of each file showed, by its key. */
  readonly #seen = new Map<string, string>()
  /** The stamp that each pack had when it was intact, by its name. */
  readonly #intact = new Map<string, string>()

  constructor(session: BackendSession) {
    this.#session = session
  }

  noteSeen(key: string, revision: string): void {
    this.#seen.set(key, revision)
  }

  /** Notes a stamp that a map has recorded. */
  noteRecorded(pack: string, stamp: string | undefined): void {
    if (stamp !== undefined && !this.#intact.has(pack)) this.#intact.set(pack, stamp)
  }

  /** Notes that a pack has been verified. */
  noteIntact(pack: string, stamp = this.#current(pack)): void {
    if (stamp !== undefined) this.#intact.set(pack, stamp)
  }

  /** The stamp for a new map to record. */
  whenIntact(pack: string): string | undefined {
    return this.#intact.get(pack)
  }

  /** Checks all of a pack whose latest read showed another stamp than it had when intact, and quarantines it if it fails. */
  async findsDamage(pack: KnownPack): Promise<boolean> {
    const [session, {name}] = [this.#session, pack]
    const stamp = this.#current(name)
    if (stamp === undefined || stamp === this.#intact.get(name)) return false
    const check = async (): Promise<true> => {
      const table = await readTable((_, range) => session.readRange(packKey(name), range), pack)
      // A pack that is gone is not damaged: gc may have moved its content.
      if (!table) return true
      await session.damage.checkPack(name, table.frames, new Meter({}, 'checking', 'bytes'))
      this.noteIntact(name, stamp)
      return true
    }
    return !(await unlessDamaged(check))
  }

  #current(pack: string): string | undefined {
    const revision = this.#seen.get(packKey(pack))
    return revision && sha256(Buffer.from(revision)).slice(0, STAMP_DIGITS)
  }
}

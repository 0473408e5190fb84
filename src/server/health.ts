import {randomBytes} from 'node:crypto'
import {closeSync, fdatasync} from 'node:fs'
import {promisify} from 'node:util'
import {toSfaError} from '../base/error.js'
import type {Control} from '../platform/control.js'
import type {Repository} from '../repository/repository.js'
import {writeAll} from './writes/spool.js'

/** More than a filesystem keeps in an inode, or finds in the slack of a full disk. */
const PROBE_BYTES = 64 * 1024

/** Finds out whether the store can be written, by writing. Checks that arrive together share one probe. */
export class Health {
  readonly #store: Repository
  readonly #onWarning: Control['onWarning']
  #probing: Promise<boolean> | undefined
  #problem: string | undefined

  constructor(store: Repository, {onWarning}: Control) {
    this.#store = store
    this.#onWarning = onWarning
  }

  isWritable(): Promise<boolean> {
    return (this.#probing ??= this.#check().finally(() => (this.#probing = undefined)))
  }

  /** Anyone may ask, so the cause goes to the log, and only when it is new. */
  async #check(): Promise<boolean> {
    const problem = await this.#probe().then(
      () => undefined,
      (error: unknown) => toSfaError(error).message.replace(/\.[0-9a-f]+\.tmp/, ''),
    )
    if (problem !== undefined && problem !== this.#problem) this.#onWarning?.(`The store cannot be written: ${problem}`)
    this.#problem = problem
    return problem === undefined
  }

  async #probe(): Promise<void> {
    const local = this.#store.local!
    // The first token creates the store.
    if (local.id === undefined) return
    local.requireWritable()
    const fd = local.openNamelessFile()
    try {
      await writeAll(fd, randomBytes(PROBE_BYTES))
      await promisify(fdatasync)(fd)
    } finally {
      closeSync(fd)
    }
  }
}

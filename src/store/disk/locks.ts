import {existsSync} from 'node:fs'
import {join} from 'node:path'
import {ifPossible} from '../../base/error.js'
import type {Control} from '../../platform/control.js'
import {keepOwner} from '../../platform/disk.js'
import {FileLock} from '../../platform/lock.js'
import {type Layout, storeLockPath} from './layout.js'
import {mayWrite, requireWriteAccess} from './write-access.js'

/** How long closing waits for the store lock in any case. */
const CLOSING_MS = 2000

/** The store lock, which guards the journal, LMDB and the list of packs. A process that may not write takes it shared. */
export class StoreLock {
  isWritable: boolean
  readonly #layout: Layout
  readonly #beforeRelease: () => Promise<void>
  /** The signal of the last wait for the lock, or an aborted one if that wait failed. */
  #lastSignal: AbortSignal | undefined
  #isHeld = false

  constructor(layout: Layout, beforeRelease: () => Promise<void>) {
    this.#layout = layout
    this.#beforeRelease = beforeRelease
    this.isWritable = [layout.root, storeLockPath(layout.root)].every(mayWrite)
  }

  /** Whether a writer has the lock at this moment. */
  get isTaken(): boolean {
    return ifPossible(() => FileLock.isHeld(storeLockPath(this.#layout.root))) ?? false
  }

  /** Throws unless the store can be written by now. */
  requireWritable(): void {
    if (!this.isWritable) requireWriteAccess(this.#layout)
    this.isWritable = true
  }

  async hold<T>(signal: AbortSignal | undefined, work: () => T | Promise<T>): Promise<T> {
    const path = storeLockPath(this.#layout.root)
    const run = async (): Promise<T> => {
      try {
        return await work()
      } finally {
        await this.#beforeRelease()
      }
    }
    // A store that was deleted, or copied read-only without its lock file, has no writer to keep out.
    if (!existsSync(this.isWritable ? this.#layout.root : path)) return run()
    this.#lastSignal = signal ?? this.#lastSignal
    const lock = await FileLock.acquire(path, signal, !this.isWritable).catch((error: unknown) => {
      this.#lastSignal = AbortSignal.abort()
      throw error
    })
    this.#isHeld = true
    return lock.releaseAfter(() => run().finally(() => (this.#isHeld = false)))
  }

  /** Runs `work` at once if this process has the lock or can take it, and otherwise not at all. */
  ifFree(work: () => void): void {
    const lock = this.#isHeld ? undefined : ifPossible(() => FileLock.try(storeLockPath(this.#layout.root)))
    try {
      if (this.#isHeld || lock) work()
    } finally {
      lock?.release()
    }
  }

  /** The signals for two attempts to close: a short one, then one that lasts as long as the last operation would wait. */
  closingSignals(): Array<AbortSignal | undefined> {
    return [AbortSignal.timeout(CLOSING_MS), this.#lastSignal]
  }
}

export const maintenanceLockPath = ({root}: Layout): string => join(root, 'gc.lock')

/** Takes the lock that lets one gc, reindex or repair at a time replace the journal or remove packs. */
export function maintenanceLock(layout: Layout, control: Control): Promise<FileLock> {
  requireWriteAccess(layout, maintenanceLockPath(layout))
  return waitForMaintenance(layout, control)
}

/** As `maintenanceLock`, without requiring write access to the store. */
export async function waitForMaintenance(layout: Layout, control: Control, shared = false): Promise<FileLock> {
  const path = maintenanceLockPath(layout)
  const isNew = !existsSync(path)
  const lock = FileLock.try(path, shared)
  if (isNew) keepOwner(path, join(layout.root, 'format'))
  if (!lock) control.onWarning?.('Waiting for another gc or reindex to finish.')
  return lock ?? FileLock.acquire(path, control.signal, shared)
}

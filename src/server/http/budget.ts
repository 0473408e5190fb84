import {SfaError} from '../../base/error.js'
import {unlessAborted} from '../../platform/control.js'

/** The error for a request that the server has no room for. It is answered with 503 and Retry-After. */
export const tooBusy = (): SfaError =>
  new SfaError('unavailable', 'The server is too busy', {details: {retryAfterMs: 1000}})

/** An amount of something that requests share, such as memory. They wait for their part in the order that they came. */
export class Budget {
  readonly capacity: number
  used = 0
  readonly #patienceMs: number | undefined
  readonly #waiting = new Set<{amount: number; grant: () => void}>()

  /** Whoever has waited for `patienceMs` is told that the server is too busy. */
  constructor(capacity: number, patienceMs?: number) {
    this.capacity = capacity
    this.#patienceMs = patienceMs
  }

  /** Returns the function that gives the part back. More than there is counts as all of it. */
  async take(wanted: number, signal?: AbortSignal): Promise<() => void> {
    const waiter = {amount: Math.min(wanted, this.capacity), grant: (): void => undefined}
    let timer: NodeJS.Timeout | undefined
    const granted = new Promise<void>((resolve, reject) => {
      waiter.grant = resolve
      if (this.#patienceMs !== undefined) timer = setTimeout(() => reject(tooBusy()), this.#patienceMs)
    })
    const giveBack = (): void => {
      if (!this.#waiting.delete(waiter)) this.used -= waiter.amount
      this.#grant()
    }
    this.#waiting.add(waiter)
    this.#grant()
    try {
      await unlessAborted(granted, signal)
      return giveBack
    } catch (error) {
      giveBack()
      throw error
    } finally {
      clearTimeout(timer)
    }
  }

  #grant(): void {
    for (const waiter of this.#waiting) {
      if (this.used + waiter.amount > this.capacity) return
      this.used += waiter.amount
      this.#waiting.delete(waiter)
      waiter.grant()
    }
  }
}

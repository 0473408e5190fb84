// LMDB maps its file, and each page that is read stays in the process's memory along with its neighbours, until LMDB is
// closed. A few thousand look-ups bring in a whole index of millions of objects.

/** A process that takes less memory than this is left alone. It leaves room under 512 MB for what else may grow. */
const RESIDENT_BYTES = 384 * 1000 * 1000
/** Less than this is not worth reopening LMDB for. */
const LEAST_FREED_BYTES = 48 * 1000 * 1000
/** Each look-up may bring in 64 KiB or more, and asking for the process's size costs about as much as a few. */
const LOOKUPS_PER_CHECK = 128

/** Says when LMDB should give up the pages that it has mapped. */
export class MappingBudget {
  readonly #fileBytes: () => number
  #lookups = 0
  /** The process's least size since LMDB was opened, as far as it was measured. */
  #least = 0

  constructor(fileBytes: () => number) {
    this.#fileBytes = fileBytes
  }

  /** Counts look-ups, and returns whether the budget is spent. */
  spend(lookups: number): boolean {
    if ((this.#lookups += lookups) < LOOKUPS_PER_CHECK) return false
    this.#lookups = 0
    const resident = process.memoryUsage.rss()
    this.#least = Math.min(this.#least, resident)
    return resident > Math.max(RESIDENT_BYTES, this.#least + LEAST_FREED_BYTES) && this.#fileBytes() > LEAST_FREED_BYTES
  }

  renew(): void {
    this.#least = process.memoryUsage.rss()
  }
}

/** Lets a bounded amount of work run ahead, and handles the results in the order that it was added. */
export class Pipeline {
  readonly #depth: () => number
  readonly #steps: Array<() => Promise<void>> = []

  constructor(depth: () => number) {
    this.#depth = depth
  }

  async add<T>(work: Promise<T>, handle?: (result: T) => Promise<void> | void): Promise<void> {
    // A failure surfaces in its turn, and must not count as unhandled before then.
    work.catch(() => undefined)
    this.#steps.push(async () => {
      const result = await work
      await handle?.(result)
    })
    while (this.#steps.length > this.#depth()) await this.#steps.shift()!()
  }

  async drain(): Promise<void> {
    while (this.#steps.length > 0) await this.#steps.shift()!()
  }
}

export function* batches<T>(items: Iterable<T>, size: number): Generator<T[]> {
  let batch: T[] = []
  for (const item of items) {
    if (batch.push(item) < size) continue
    yield batch
    batch = []
  }
  if (batch.length > 0) yield batch
}

import {hasCode} from '../../base/error.js'

export type Row = [key: Buffer, value: Buffer]

/** A map sorted by key bytes. */
export interface Table {
  /** The value is valid only until the next call. */
  get(key: Buffer): Buffer | undefined
  put(key: Buffer, value: Buffer): void
  remove(key: Buffer): void
  /** The first `limit` rows from `start` up to but not including `end`. */
  range(start: Buffer, end: Buffer, limit: number): Row[]
}

/** Reads `table` until it turns out damaged, and from then on the table that `replace` gives. */
export function withFallback(table: Table, replace: () => Table): Table {
  let current = table
  const fallBack = (error: unknown): Table => {
    if (!hasCode(error, 'corrupt')) throw error
    return (current = replace())
  }
  return {
    get(key) {
      try {
        return current.get(key)
      } catch (error) {
        return fallBack(error).get(key)
      }
    },
    range(start, end, limit) {
      try {
        return current.range(start, end, limit)
      } catch (error) {
        return fallBack(error).range(start, end, limit)
      }
    },
    put: (key, value) => current.put(key, value),
    remove: (key) => current.remove(key),
  }
}

/** Keeps changes in memory, over a table that it only reads, or over nothing. */
export class Overlay implements Table {
  readonly #base: Table | undefined
  /** Keys and values as Latin-1 text, which sorts as their bytes do and is far smaller than buffers. */
  readonly #changes = new Map<string, string | null>()
  #sorted: string[] | undefined

  constructor(base?: Table) {
    this.#base = base
  }

  /** Puts and removes in `table` what was put and removed here. */
  writeTo(table: Pick<Table, 'put' | 'remove'>): void {
    for (const [key, value] of this.#changes) {
      if (value === null) table.remove(Buffer.from(key, 'latin1'))
      else table.put(Buffer.from(key, 'latin1'), Buffer.from(value, 'latin1'))
    }
  }

  get(key: Buffer): Buffer | undefined {
    const value = this.#changes.get(key.toString('latin1'))
    if (value === undefined) return this.#base?.get(key)
    return value === null ? undefined : Buffer.from(value, 'latin1')
  }

  put(key: Buffer, value: Buffer): void {
    this.#changes.set(key.toString('latin1'), value.toString('latin1'))
    this.#sorted = undefined
  }

  remove(key: Buffer): void {
    this.#changes.set(key.toString('latin1'), null)
    this.#sorted = undefined
  }

  range(start: Buffer, end: Buffer, limit: number): Row[] {
    const [first, beyond] = [start.toString('latin1'), end.toString('latin1')]
    this.#sorted ??= [...this.#changes.keys()].sort()
    const changed = this.#sorted.filter((key) => key >= first && key < beyond)
    // Every change may hide one row of the base.
    const rows = (this.#base?.range(start, end, limit + changed.length) ?? []).filter(
      ([key]) => !this.#changes.has(key.toString('latin1')),
    )
    for (const key of changed.filter((key) => this.#changes.get(key) !== null).slice(0, limit)) {
      rows.push([Buffer.from(key, 'latin1'), Buffer.from(this.#changes.get(key)!, 'latin1')])
    }
    return rows.sort(([a], [b]) => a.compare(b)).slice(0, limit)
  }
}

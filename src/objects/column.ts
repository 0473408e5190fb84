const PAGE_BITS = 12
const PAGE_ROWS = 2 ** PAGE_BITS

type Page = Uint32Array | Float64Array

/** A list of numbers, all 0 at first. It grows by pages of a typed array, so it is never copied and wastes little. */
export class Column {
  readonly #pages: Page[] = []
  readonly #Page: new (length: number) => Page

  constructor(type: new (length: number) => Page) {
    this.#Page = type
  }

  at(row: number): number {
    return this.#pages[row >>> PAGE_BITS]?.[row % PAGE_ROWS] ?? 0
  }

  set(row: number, value: number): void {
    while (this.#pages.length <= row >>> PAGE_BITS) this.#pages.push(new this.#Page(PAGE_ROWS))
    this.#pages[row >>> PAGE_BITS]![row % PAGE_ROWS] = value
  }
}

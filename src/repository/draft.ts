import {isLive, type LiveRef, type Ref} from '../format/storage/ref.js'
import type {RefReader} from './repository.js'
import type {RefChange} from './transaction.js'

/** Ref changes planned one after another for a single commit. Each plan sees the ones before it. */
export class Draft implements RefReader {
  readonly changes: RefChange[] = []
  readonly #repository: RefReader
  readonly #planned = new Map<string, Ref>()
  readonly #aliases = new Map<string, string>()

  constructor(repository: RefReader) {
    this.#repository = repository
  }

  async readRef(key: string): Promise<Ref | undefined> {
    return this.#planned.get(key) ?? this.#repository.readRef(key)
  }

  async readAlias(alias: string): Promise<LiveRef | undefined> {
    const planned = this.#planned.get(this.#aliases.get(alias) ?? '')
    return isLive(planned) ? planned : this.#repository.readAlias(alias)
  }

  async clockOffset(): Promise<number> {
    return (await this.#repository.clockOffset?.()) ?? 0
  }

  async maxTtl(): Promise<number | undefined> {
    return this.#repository.maxTtl?.()
  }

  add(changes: readonly RefChange[]): void {
    for (const change of changes) {
      const {key, expect, content} = change
      this.changes.push(change)
      this.#planned.set(key, {key, generation: expect === 'any' ? 1 : expect + 1, content})
      for (const alias of content?.aliases ?? []) this.#aliases.set(alias, key)
    }
  }
}

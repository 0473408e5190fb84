// What a token holds is all that the refs which it wrote still reach, counted once and as it is stored.
import {HOLDINGS} from '../../artifacts/names/ref-kinds.js'
import {hasCode} from '../../base/error.js'
import type {TypedLink} from '../../format/objects/links.js'
import {isLive, type LiveRef} from '../../format/storage/ref.js'
import {IdSet} from '../../objects/id-set.js'
import {Reachability} from '../../objects/reachability.js'
import {Weigher} from '../../objects/weigher.js'
import type {Control} from '../../platform/control.js'
import type {Objects} from '../../repository/objects.js'
import type {Repository} from '../../repository/repository.js'
import type {RefChange} from '../../repository/transaction.js'
import {mustRestart, removeUnchangedRefs} from '../../repository/update-refs.js'
import type {Token} from '../access/tokens.js'
import {ownTurn} from '../http/turns.js'
import {storesTooMuch} from './upload-quota.js'

/** How many tokens' tallies stay in memory. */
const REMEMBERED_TOKENS = 64

/** The stored size of what some roots reach. */
class Tally {
  bytes = 0
  readonly #seen = new IdSet()
  readonly #weigher = new Weigher()

  async add(objects: Objects, changes: ReadonlyArray<Pick<RefChange, 'content'>>): Promise<this> {
    const roots = changes.flatMap(({content}): TypedLink[] => content?.roots ?? [])
    for await (const reached of new Reachability(objects).walk(roots)) {
      for (const {id, stored} of reached) if (this.#seen.add(id)) this.bytes += this.#weigher.weigh(stored)
      await ownTurn()
    }
    return this
  }
}

/** Holds tokens to their `maxStored`. A tally only grows, so it is made anew when it passes the limit. */
export class Holdings {
  readonly #store: Repository
  readonly #control: Control
  readonly #tallies = new Map<string, Tally>()
  /** The commits of one such token take turns. */
  readonly #queues = new Map<string, Promise<unknown>>()

  constructor(store: Repository, control: Control) {
    this.#store = store
    this.#control = control
  }

  /** Commits the changes, with the refs that say whose they are, unless they would take the token past its limit. */
  commit(
    token: Token,
    objects: Objects,
    changes: readonly RefChange[],
    commit: (changes: readonly RefChange[]) => Promise<boolean>,
  ): Promise<boolean> {
    const {id, maxStored} = token
    const held = changes.filter(({content}) => content?.roots.length)
    if (maxStored === undefined || held.length === 0) return commit(changes)
    const content = {value: null, roots: [], aliases: []}
    const marks = held.map(({key}): RefChange => ({key: `${HOLDINGS}${id}/${key}`, expect: 'any', content}))
    const result = (this.#queues.get(id) ?? Promise.resolve()).then(async () => {
      await this.#requireRoom(id, maxStored, objects, held)
      return commit([...changes, ...marks])
    })
    const settled: Promise<unknown> = result
      .catch(() => undefined)
      .then(() => this.#queues.get(id) === settled && this.#queues.delete(id))
    this.#queues.set(id, settled)
    return result
  }

  async #requireRoom(id: string, maxStored: number, objects: Objects, held: readonly RefChange[]): Promise<void> {
    const known = this.#tallies.get(id)
    this.#tallies.delete(id)
    let tally = await known?.add(objects, held)
    if (!tally || tally.bytes > maxStored) tally = await (await this.#measure(id, held)).add(objects, held)
    if (tally.bytes > maxStored) throw storesTooMuch(maxStored)
    if (this.#tallies.set(id, tally).size > REMEMBERED_TOKENS) this.#tallies.delete(this.#tallies.keys().next().value!)
  }

  /** Measures what a token holds, apart from the refs that are about to be replaced, and forgets those that are gone. */
  async #measure(id: string, replaced: readonly RefChange[]): Promise<Tally> {
    const prefix = `${HOLDINGS}${id}/`
    const [live, gone]: [LiveRef[], LiveRef[]] = [[], []]
    for await (const mark of this.#store.listRefs(prefix)) {
      const ref = await this.#store.readRef(mark.key.slice(prefix.length))
      if (!isLive(ref)) gone.push(mark)
      else if (!replaced.some(({key}) => key === ref.key)) live.push(ref)
    }
    await removeUnchangedRefs(this.#store, gone, this.#control)
    return new Tally().add(await this.#store.objects(live), live).catch((error: unknown) => {
      throw hasCode(error, 'not-found') ? mustRestart('gc was removing what this token holds') : error
    })
  }
}

import {artifactOfHooks, hookPrefix} from '../../artifacts/names/hook-refs.js'
import {ATTESTATIONS, LABELS, parseNoteKey} from '../../artifacts/names/note-refs.js'
import {PINS, pinsOf} from '../../artifacts/names/pin-refs.js'
import {kindOf} from '../../artifacts/names/ref-kinds.js'
import {BY_ID, isVersionKey, UNPUBLISHED} from '../../artifacts/names/version-keys.js'
import {parseVersion} from '../../artifacts/names/version-ref.js'
import {hasCode, unlessDamaged} from '../../base/error.js'
import type {ObjectId} from '../../format/id.js'
import {isLive, type LiveRef, type Ref} from '../../format/storage/ref.js'
import {both, type Query} from '../../format/storage/search-terms.js'
import {mostVoted} from '../../objects/hooks.js'
import type {Claims} from '../../remote/http/protocol.js'
import {removedMeanwhile, requireUnmoved} from '../../repository/moved.js'
import type {Objects} from '../../repository/objects.js'
import type {Candidate, Repository, RepositoryReader, SimilarRef, Traits} from '../../repository/repository.js'
import {type ReachabilityCache, restricted} from './reachability-cache.js'
import type {Scope} from './scope.js'

/** The store as one token may read it. */
export class ScopedStore implements RepositoryReader {
  readonly location = 'this server'
  readonly traits: Traits
  readonly scope: Scope
  readonly #store: Repository
  readonly #reachability: ReachabilityCache

  constructor(store: Repository, reachability: ReachabilityCache, scope: Scope) {
    this.traits = store.traits
    this.scope = scope
    this.#store = store
    this.#reachability = reachability
  }

  /** The refusal is the same whether or not the ref exists. A shared result that the token may not read is not there. */
  async readRef(key: string): Promise<Ref | undefined> {
    if (kindOf(key)?.readWith) {
      const result = await this.#store.readRef(key)
      return this.scope.token.admin || (isLive(result) && this.scope.mayOpen(result)) ? result : undefined
    }
    if (!this.scope.maySee(key) && !(await this.#isNoteOfPinned(key))) throw this.scope.refusal('read', key)
    const ref = await this.#store.readRef(key)
    return ref && withoutPending(ref)
  }

  async readAlias(alias: string): Promise<LiveRef | undefined> {
    const ref = await this.#store.readAlias(alias)
    return ref && this.scope.maySee(ref.key) ? withoutPending(ref) : undefined
  }

  listRefs(prefix: string, after?: string): AsyncIterable<LiveRef> {
    return this.#readable(this.#store.listRefs(prefix, after))
  }

  findRefs(prefix: string, after?: string): AsyncIterable<LiveRef> {
    return this.#readable(this.#store.findRefs(prefix, after))
  }

  async *searchVersions(query: Query, after: string): AsyncGenerator<Candidate> {
    for await (const {cursor, ref} of this.#store.searchVersions!(both(query, this.scope.readable), after))
      yield {cursor, ref: ref && this.scope.mayOpen(ref) ? withoutPending(ref) : undefined}
  }

  /** The objects of these refs, for the server's own reading. That only follows links, so it needs no restriction. */
  async objects(refs: readonly LiveRef[]): Promise<Objects> {
    for (const ref of refs) if (!(await this.#mayOpen(ref))) throw this.scope.refusal('read', ref.key)
    return this.#store.objects(refs)
  }

  /** The objects that the claimed refs reach and no others, for a client, which may ask for any id. */
  async claimedObjects(claims: Claims): Promise<Objects> {
    const refs: LiveRef[] = []
    for (const {key, root} of claims) {
      const ref = await this.readRef(key)
      if (!isLive(ref) || ref.content.roots[0]?.id !== root) throw removedMeanwhile(key)
      refs.push(ref)
    }
    const objects = await this.objects(refs)
    const reaches = await this.#reach(refs).catch(async (error: unknown) => {
      if (hasCode(error, 'corrupt')) for (const ref of refs) requireUnmoved(ref, await this.#store.readRef(ref.key))
      throw error
    })
    return restricted(objects, reaches)
  }

  /** Of the refs that a write wants to build on, those that are whole and that this token can read. */
  async usableBases(claims: Claims): Promise<(id: ObjectId) => boolean> {
    const bases: Array<((id: ObjectId) => boolean) | undefined> = []
    for (const {key} of claims) {
      const ref = await this.#store.readRef(key)
      if (isLive(ref) && (await this.#mayOpen(ref))) bases.push(await unlessDamaged(() => this.#reach([ref])))
    }
    return (id) => bases.some((reaches) => reaches?.(id))
  }

  /** Each hook votes for the newest version that has it, among those that this token can read. No other plays any part. */
  async findSimilar(hooks: readonly ObjectId[]): Promise<SimilarRef[]> {
    const readable = new Map<ObjectId, LiveRef | undefined>()
    const read = async (id: ObjectId): Promise<LiveRef | undefined> => {
      const ref = await this.#store.readAlias(BY_ID + id)
      return ref && this.scope.mayOpen(ref) ? withoutPending(ref) : undefined
    }
    const votes: ObjectId[] = []
    for (const hook of hooks) {
      for await (const noted of this.#store.findRefs(hookPrefix(hook))) {
        const id = artifactOfHooks(noted)
        if (!readable.has(id)) readable.set(id, await read(id))
        if (readable.get(id) && votes.push(id)) break
      }
    }
    return mostVoted(votes, (id) => Promise.resolve(readable.get(id)))
  }

  async #reach(refs: readonly LiveRef[]): Promise<(id: ObjectId) => boolean> {
    const sets = await Promise.all(
      refs.flatMap(({content}) => content.roots).map((root) => this.#reachability.of(root)),
    )
    return (id) => sets.some((ids) => ids.has(id))
  }

  /** Whoever may read an artifact through a pin may read its notes. */
  async #isNoteOfPinned(key: string): Promise<boolean> {
    const noted = [ATTESTATIONS, LABELS].some((prefix) => key.startsWith(prefix)) && parseNoteKey(key)
    if (!noted) return false
    const version = await this.#store.readAlias(BY_ID + noted.id)
    return version !== undefined && parseVersion(version).record.name === noted.record.name && this.#mayOpen(version)
  }

  /** A version can also be read through a pin on it. */
  async #mayOpen(ref: LiveRef): Promise<boolean> {
    if (this.scope.mayOpen(ref)) return true
    const pins = isVersionKey(ref.key) ? await pinsOf(this.#store, parseVersion(ref)) : []
    return pins.some((label) => this.scope.mayRead(PINS + label))
  }

  async *#readable(refs: AsyncIterable<LiveRef>): AsyncGenerator<LiveRef> {
    for await (const ref of refs) if (this.scope.mayOpen(ref)) yield withoutPending(ref)
  }
}

/** Hides a version's pending publications, which name the served store's own remotes. */
function withoutPending<R extends Ref>(ref: R): R {
  const value = ref.content?.value as {pending?: unknown} | null | undefined
  if (!isVersionKey(ref.key) || !value?.pending) return ref
  const aliases = ref.content!.aliases.filter((alias) => !alias.startsWith(UNPUBLISHED))
  return {...ref, content: {...ref.content, aliases, value: {...value, pending: undefined}}}
}

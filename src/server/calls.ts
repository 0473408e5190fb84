// What the server does for each JSON call of the protocol.
import {isLive, type LiveRef} from '../format/storage/ref.js'
import {type Control, controlOf} from '../platform/control.js'
import type {CallInput, CallName, CallOutput, ReadScope} from '../remote/http/protocol.js'
import type {Objects} from '../repository/objects.js'
import type {CollectOptions, Repository} from '../repository/repository.js'
import type {ScopedStore} from './access/scoped-store.js'
import {createShare, listShares, removeShare} from './access/shares.js'
import type {WriteTable} from './writes/write-table.js'

const PAGE_REFS = 1000
const PAGE_BYTES = 4 * 1024 * 1024

export interface RequestContext {
  store: Repository
  scoped: ScopedStore
  writes: WriteTable
  control: Control
}

type Handlers = {[Name in CallName]: (input: CallInput<Name>, context: RequestContext) => Promise<CallOutput<Name>>}

export const HANDLERS: Handlers = {
  identify: async (_, {store}) => (await store.identify()) ?? null,
  'refs/read': async ({key}, {scoped}) => (await scoped.readRef(key)) ?? null,
  'refs/alias': async ({alias}, {scoped}) => (await scoped.readAlias(alias)) ?? null,
  'refs/list': ({prefix, after}, {scoped}) => page(scoped.listRefs(prefix, after), ({key}) => key),
  'refs/find': ({prefix, after = ''}, {scoped}) =>
    page(scoped.findRefs(prefix, after), ({content}) =>
      content.aliases.find((alias) => alias.startsWith(prefix) && alias > after)!,
    ),
  'refs/damaged': async ({key}, {scoped, store, control}) => {
    const ref = await scoped.readRef(key)
    return isLive(ref) && store.hasKnownDamage(ref, control)
  },
  'refs/similar': ({hooks}, {scoped}) => scoped.findSimilar(hooks),

  'objects/find': async ({scope, ids}, context) => {
    const found = await withObjects(scope, context, (objects) => objects.find(ids))
    return found.map((stored) =>
      stored
        ? {type: stored.type, length: stored.length, weight: stored.weight, sharedFrame: stored.sharedFrame}
        : null,
    )
  },

  'writes/begin': (input, {scoped, writes}) => writes.begin(scoped, input),
  'writes/missing': ({write, ids}, {scoped, writes}) => writes.step(scoped, write, (open) => open.missing(ids)),
  'writes/flush': ({write}, {scoped, writes}) => writes.step(scoped, write, (open) => open.flush().then(() => null)),
  'writes/commit': ({write, attempt, changes}, {scoped, writes}) =>
    writes.step(scoped, write, (open) => open.commit(scoped.scope, attempt, changes)),
  'writes/close': ({write}, {scoped, writes}) => writes.close(scoped, write).then(() => null),

  'shares/create': (input, {store, scoped}) => createShare(store, scoped, input),
  'shares/remove': ({id}, {store, scoped}) => removeShare(store, scoped.scope.token, id),
  'shares/list': (_, {store, scoped}) => listShares(store, scoped.scope.token),

  collect,
  'collect/aggressive': async (input, context) => {
    const warnings: string[] = []
    const onWarning = (warning: string): number => warnings.push(warning)
    return {freedBytes: await collect(input, context, {aggressive: true, onWarning}), warnings}
  },
  // Other tokens verify the artifacts that they can read, and learn nothing of the rest.
  inspect: async (_, {scoped, store, control}) => (scoped.scope.token.admin ? store.checkFiles(control) : []),
  usage: (_, {scoped, store}) => {
    scoped.scope.requireAdmin('stats')
    return store.usage()
  },
}

function collect(
  {pretend, ...input}: CallInput<'collect'>,
  {scoped, store, control}: RequestContext,
  {aggressive, onWarning = control.onWarning}: CollectOptions = {},
): Promise<number> {
  scoped.scope.requireAdmin('gc')
  return store.collectGarbage({
    ...controlOf(control),
    ...input,
    dryRunWithout: pretend && new Set(pretend),
    aggressive,
    onWarning,
  })
}

export async function withObjects<T>(
  scope: ReadScope,
  {scoped, writes}: RequestContext,
  use: (objects: Objects) => Promise<T>,
): Promise<T> {
  if ('refs' in scope) return use(await scoped.claimedObjects(scope.refs))
  // Only finding the objects is a step of the write, so that a reader that goes away does not end it.
  return use(await writes.step(scoped, scope.write, ({objects}) => Promise.resolve(objects)))
}

async function page(all: AsyncIterable<LiveRef>, cursorOf: (ref: LiveRef) => string): Promise<CallOutput<'refs/list'>> {
  const refs: LiveRef[] = []
  let bytes = 0
  for await (const ref of all) {
    bytes += JSON.stringify(ref).length
    if (refs.push(ref) === PAGE_REFS || bytes > PAGE_BYTES) return {refs, next: cursorOf(ref)}
  }
  return {refs, next: null}
}

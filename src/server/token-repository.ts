import {PIN_LOGS} from '../artifacts/names/pin-log.js'
import {SfaError} from '../base/error.js'
import type {Repository} from '../repository/repository.js'
import type {Transaction, WriteOptions} from '../repository/transaction.js'
import {createShare, listShares, removeShare} from './access/shares.js'
import type {RequestContext} from './calls.js'

const notOffered = (): Promise<never> => Promise.reject(new SfaError('usage', 'The pages only read, pin and share'))

/**
 * The store as a token's holder has it, for the pages. They call the library on this as a client does on its remote, and
 * so meet the same rules. `address` is the server's, with a slash at the end.
 */
export function repositoryOfToken(context: RequestContext, address: string): Repository {
  const {store, scoped} = context
  const repository: Repository = {
    location: scoped.location,
    traits: scoped.traits,
    traffic: store.traffic,
    privatePaths: [],
    shares: {
      async create(ref, path, ttl) {
        const {link, ...share} = await createShare(store, scoped, {ref, path, ttl})
        return {url: address + link, ...share}
      },
      remove: (id) => removeShare(store, scoped.scope.token, id),
      list: () => listShares(store, scoped.scope.token),
    },
    readRef: (key) => scoped.readRef(key),
    readAlias: (alias) => scoped.readAlias(alias),
    listRefs: (prefix, after) => scoped.listRefs(prefix, after),
    findRefs: (prefix, after) => scoped.findRefs(prefix, after),
    searchVersions: (query, after) => scoped.searchVersions(query, after),
    objects: (refs) => scoped.objects(refs),
    identify: () => store.identify(),
    hasKnownDamage: (ref, control) => store.hasKnownDamage(ref, control),
    begin: (options) => beginChangeOfRefs(context, options),
    withSignal: () => repository,
    flagForRecheck: () => Promise.resolve(),
    close: () => Promise.resolve(),
    ...{collectGarbage: notOffered, usage: notOffered, checkFiles: notOffered, quarantine: notOffered},
  }
  return repository
}

async function beginChangeOfRefs(
  {scoped, writes}: RequestContext,
  {bases = []}: WriteOptions = {},
): Promise<Transaction> {
  const id = await writes.begin(scoped, {bases: bases.map(({key}) => ({key}))})
  let attempt = 0
  return {
    objects: await writes.step(scoped, id, ({objects}) => Promise.resolve(objects)),
    commit(changes) {
      // The server writes a pin's log itself. This process would name the server's own user as the mover.
      const unlogged = changes.filter(({key}) => !key.startsWith(PIN_LOGS))
      return writes.step(scoped, id, (write) => write.commit(scoped.scope, attempt++, unlogged))
    },
    close: () => writes.close(scoped, id),
    ...{missing: notOffered, add: notOffered, addFrame: notOffered, flush: notOffered},
  }
}

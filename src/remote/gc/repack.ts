import {hasCode} from '../../base/error.js'
import {repackSteps} from '../../objects/repack-policy.js'
import {mapAhead, toArray} from '../../platform/pipeline.js'
import type {CollectOptions} from '../../repository/repository.js'
import type {WriteOptions} from '../../repository/transaction.js'
import {MappedObjects} from '../layout/mapped-objects.js'
import {RemoteRefs, type StoredRef} from '../layout/refs.js'
import {type BackendSession, PARALLEL_REQUESTS} from '../layout/session.js'
import {RemoteTransaction} from '../layout/transaction.js'
import {type LivePack} from './survey.js'

/** Bounds the tables that one step holds in memory, and the work that a failure wastes. */
const STEP_BYTES = 256 * 1024 * 1024
/** A step whose refs change this often while it begins is left to the next gc. */
const ATTEMPTS = 3

/** Copies the live entries of `packs` to new ones, and gives their refs new maps. It is a write, and deletes nothing. */
export async function repack(
  session: BackendSession,
  packs: readonly LivePack[],
  options: CollectOptions,
): Promise<void> {
  for (const step of repackSteps(packs, STEP_BYTES)) {
    await replacePacks(session, step, options, async (transaction, bases) => {
      const entries = step.flatMap(({groups}) => [...groups])
      await transaction.reupload(new Map(entries.filter(([id]) => transaction.objects.locate(id))))
      return bases
    })
  }
}

/**
 * Begins a write on the users of `packs`. `fill` uploads new packs, and returns the refs that are to get new maps. It reads
 * only under the write's intent, or it could bring back what `gc --compact` has purged meanwhile.
 */
export async function replacePacks(
  session: BackendSession,
  packs: readonly LivePack[],
  options: WriteOptions,
  fill: (transaction: RemoteTransaction, bases: StoredRef[]) => Promise<StoredRef[]>,
): Promise<void> {
  const refs = new RemoteRefs(session)
  const keys = new Set(packs.flatMap(({users}) => users.map(({ref}) => ref.key)))
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    // An earlier step may have given them new maps.
    const current = await toArray(mapAhead(keys, PARALLEL_REQUESTS, (key) => refs.read(key)))
    const bases = current.filter((ref): ref is StoredRef => Boolean(ref?.map))
    const {packed} = await MappedObjects.load(session, bases)
    const transaction = new RemoteTransaction(session, packed, bases, options)
    try {
      await transaction.declare()
      if (await transaction.basesMoved()) continue
      for (const ref of await fill(transaction, bases)) await transaction.remap(ref)
      return
    } catch (error) {
      // Another gc has got there first.
      if (!hasCode(error, 'corrupt') || !(await transaction.basesMoved())) throw error
      return
    } finally {
      await transaction.close()
    }
  }
}

// An artifact is stored before the checkpoint that names it. Its task cannot hold it until then, so gc spares it.
import type {ObjectId} from '../../format/id.js'
import type {LiveRef} from '../../format/storage/ref.js'
import {artifactsOf, decodeCheckpoint} from '../../format/tasks/checkpoint.js'
import {toArray} from '../../platform/pipeline.js'
import {type RepositoryReader} from '../../repository/repository.js'
import {envelopesIn, readChainBlob} from './chain-blob.js'
import {HISTORY, TASKS} from './holds.js'
import {type Version} from './version-ref.js'

/** A checkpoint follows within seconds, unless its process has died. This leaves room for clocks that differ. */
const AWAITED_MS = 3_600_000

/** Whether a version was stored, a short while ago, by a command that goes on to sign a checkpoint here. */
export function expectsCheckpoint({record, addedAt, pending}: Version, now: number): boolean {
  const {task, source, kind, name} = record
  const isOutput = source !== undefined && !name.endsWith('/failed')
  const isForCheckpoint = task !== undefined && (isOutput || kind === 'worktree' || kind === 'evidence')
  // With `pending`, it is the store's copy of what was made for a remote.
  return isForCheckpoint && pending === undefined && now - Date.parse(addedAt) < AWAITED_MS
}

/** The versions in `expecting` that no checkpoint names yet. `tasks` are all tasks' refs, read after the versions. */
export async function stillAwaited(
  repository: RepositoryReader,
  expecting: readonly Version[],
  tasks: readonly LiveRef[],
): Promise<Version[]> {
  const sought = new Set(expecting.map(({record}) => TASKS + record.task!))
  const named = new Set<ObjectId>()
  for (const task of tasks.filter(({key}) => sought.has(key))) {
    // A chain that cannot be read, as when a newer one has just replaced it, releases nothing.
    const segments = await toArray(repository.listRefs(`${HISTORY}${task.key.slice(TASKS.length)}@`))
    for (const ref of [task, ...segments])
      for (const id of await namedIn(repository, ref).catch(() => [])) named.add(id)
  }
  return expecting.filter(({id}) => !named.has(id))
}

async function namedIn(repository: RepositoryReader, ref: LiveRef): Promise<ObjectId[]> {
  return envelopesIn(await readChainBlob(repository, ref)).flatMap(({payload}) =>
    artifactsOf(decodeCheckpoint(payload)),
  )
}

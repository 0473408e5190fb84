import {SfaError} from '../format/error.js'
import type {LiveRef} from '../format/ref.js'
import {type Control, throwIfAborted} from './control.js'
import type {RefChange, Repository, Transaction} from './repository.js'

/** Each lost race is another writer's success, so this is reached only by a repository that misbehaves. */
const MAX_ATTEMPTS = 1000

export interface RefPlan<T> {
  changes: RefChange[]
  /** Refs whose objects the changes refer to. */
  bases?: LiveRef[]
  result: T
}

/**
 * Commits what `plan` decides from the refs that it reads, planning again whenever another writer came between.
 * Without a `transaction`, one is begun only if there is something to write.
 */
export async function updateRefs<T>(
  repository: Repository,
  control: Control,
  plan: () => Promise<RefPlan<T>>,
  transaction?: Transaction,
): Promise<T> {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    throwIfAborted(control.signal)
    const {changes, bases, result} = await plan()
    if (changes.length === 0) return result
    const writer = transaction ?? (await repository.begin({...control, bases}))
    try {
      if (await writer.commit(changes)) return result
    } finally {
      if (!transaction) await writer.close()
    }
  }
  throw new SfaError('conflict', `Other writers changed ${repository.location} first, ${MAX_ATTEMPTS} times in a row`)
}

// gc leaves a tombstone for each task that it removes. By that, a machine that knows the task tells its removal from a loss.
import {sha256} from '../../compute/hash.js'
import type {RefReader} from '../../repository/repository.js'
import type {RefChange} from '../../repository/transaction.js'
import {HISTORY, TASKS} from './holds.js'
import {unlessUnauthorized} from './pin-refs.js'

/** It lies among the task's segments, which any token that reads the task may read. */
const removalKey = (task: string, taskId: string | undefined): string =>
  `${HISTORY}${task}@removed${taskId === undefined ? '' : `-${sha256(Buffer.from(taskId)).slice(0, 32)}`}`

/** The changes that record a removal, and must come before it. The second serves machines that do not know the task's id. */
export const recordRemoval = (task: string, taskId: string): RefChange[] =>
  [taskId, undefined].map((id) => ({key: removalKey(task, id), expect: 'any', content: null}))

/**
 * Whether gc removed a task that the repository does not have. Without a `taskId`, any task of that name counts.
 * The tombstone may also be from a removal that lost a race, so it says nothing of a task that is there.
 */
export async function wasRemoved(refs: RefReader, task: string, taskId: string | undefined): Promise<boolean> {
  const removal = await unlessUnauthorized(refs.readRef(removalKey(task, taskId)))
  return removal !== undefined && (await refs.readRef(TASKS + task)) !== undefined
}

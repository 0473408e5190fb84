import type {ObjectId} from '../format/id.js'
import type {LiveRef} from '../format/ref.js'
import {toArray} from '../repository/pipeline.js'
import type {Repository} from '../repository/repository.js'

/** An open task's ref has its artifacts as roots, and an alias for each. */
export const TASKS = 'task/'

export const holdAlias = (id: ObjectId, task: string): string => `held/${id}/${task}`

export const artifactsHeldBy = ({content}: LiveRef): ObjectId[] =>
  content.roots.filter(({kind}) => kind === 'artifact').map(({id}) => id)

export async function tasksHolding(repository: Repository, id: ObjectId): Promise<string[]> {
  return (await toArray(repository.findRefs(holdAlias(id, '')))).map(({key}) => key.slice(TASKS.length))
}

// Which tasks gc removes, and how. "Removing a task" in docs/checkpoint-format.md gives the reasons for the order.
import * as v from 'valibot'
import {hasCode, toSfaError} from '../../base/error.js'
import {Glob} from '../../base/glob.js'
import {timeSchema} from '../../format/json.js'
import {isLive, type LiveRef, type Ref} from '../../format/storage/ref.js'
import type {Checkpoint} from '../../format/tasks/checkpoint.js'
import {openEnvelope} from '../../format/tasks/signature.js'
import type {Control} from '../../platform/control.js'
import {mapAhead, toArray} from '../../platform/pipeline.js'
import type {Repository, RepositoryReader} from '../../repository/repository.js'
import type {RefChange} from '../../repository/transaction.js'
import {updateRefs} from '../../repository/update-refs.js'
import {NATIVE} from '../../signing/primitives.js'
import {envelopesIn, readChainBlob} from '../names/chain-blob.js'
import {HISTORY, taskOfKey, TASKS} from '../names/holds.js'
import {recordRemoval} from '../names/removed-tasks.js'
import {isForTasks, type RetentionRule, warnUnmatched} from './rules.js'

const READS_AHEAD = 16

/** The value of a closed task's ref. Earlier releases wrote no `closedAt`. */
const closedSchema = v.object({closed: v.literal(true), closedAt: v.optional(timeSchema)})

export interface KeptTask {
  task: string
  reason: 'open' | 'keep-for'
}

export interface RemovedTask {
  task: string
  endedAt: string
}

/** The refs of one task that are to go. */
export interface TaskRemoval {
  /** The task's own ref. It is a tombstone already where a gc was cut short and left segments. */
  ref: Ref
  ended?: RemovedTask & {taskId: string}
  /** Newest first. */
  segments: LiveRef[]
}

export const refsOfRemoval = ({ref, segments}: TaskRemoval): Ref[] => [ref, ...segments]

export const removedTasksOf = (removals: readonly TaskRemoval[]): RemovedTask[] =>
  removals.flatMap(({ended}) => (ended ? {task: ended.task, endedAt: ended.endedAt} : []))

/** Judges those of `tasks` that a rule matches. Where several do, the one that keeps a task longest wins. */
export async function judgeTasks(
  repository: RepositoryReader,
  tasks: readonly LiveRef[],
  {rules, now}: {rules: readonly RetentionRule[]; now: number},
  control: Control,
): Promise<{kept: KeptTask[]; removals: TaskRemoval[]}> {
  const keptFor = new Map<LiveRef, number>()
  const taskRules = rules.filter(isForTasks)
  if (taskRules.length === 0) return {kept: [], removals: []}
  for (const {glob, keepFor} of taskRules) {
    const pattern = new Glob(glob, {stored: true})
    const matching = tasks.filter(({key}) => pattern.matches(key))
    if (matching.length === 0) warnUnmatched(glob, control)
    for (const ref of matching) keptFor.set(ref, Math.max(keptFor.get(ref) ?? 0, keepFor!))
  }

  const segments = new Map<string, LiveRef[]>()
  for await (const ref of repository.listRefs(HISTORY)) {
    const key = TASKS + taskOfKey(ref.key)
    if (!segments.get(key)?.push(ref)) segments.set(key, [ref])
  }
  const removalOf = async (ref: Ref, ended?: TaskRemoval['ended']): Promise<TaskRemoval> => ({
    ref,
    ended,
    segments: await newestFirst(repository, segments.get(ref.key) ?? []),
  })
  const judge = async (ref: LiveRef): Promise<KeptTask | TaskRemoval | undefined> => {
    const [task, value] = [taskOfKey(ref.key), v.safeParse(closedSchema, ref.content.value)]
    if (!value.success) return {task, reason: 'open'}
    const {closedAt} = value.output
    const isYoung = (time: string): boolean => now - Date.parse(time) < keptFor.get(ref)!
    if (closedAt !== undefined && isYoung(closedAt)) return {task, reason: 'keep-for'}
    // The ref is unsigned, so only the checkpoint can say that the task has ended.
    const last = await lastCheckpointIn(repository, ref)
    if (last?.task !== task) {
      control.onWarning?.(`The task ${task} cannot be read, so it stays. \`sfa checkpoint show ${task}\` says why.`)
      return undefined
    }
    if (!last.closed) return {task, reason: 'open'}
    const endedAt = closedAt ?? last.createdAt
    return isYoung(endedAt) ? {task, reason: 'keep-for'} : removalOf(ref, {task, endedAt, taskId: last.taskId})
  }
  const ruled = tasks.filter((ref) => keptFor.has(ref))
  const verdicts = (await toArray(mapAhead(ruled, READS_AHEAD, judge))).filter((each) => each !== undefined)

  const removals = verdicts.filter((each) => 'ref' in each)
  const live = new Set(tasks.map(({key}) => key))
  for (const key of [...segments.keys()].filter((each) => !live.has(each))) {
    const ref = await repository.readRef(key)
    if (ref && !isLive(ref)) removals.push(await removalOf(ref))
  }
  return {kept: verdicts.filter((each) => 'reason' in each), removals}
}

/** Undefined if it is damaged, gone, not what its key signed, or in a later format. */
async function lastCheckpointIn(repository: RepositoryReader, ref: LiveRef): Promise<Checkpoint | undefined> {
  try {
    const last = envelopesIn(await readChainBlob(repository, ref)).at(-1)
    return last && openEnvelope(NATIVE, last).checkpoint
  } catch (error) {
    if (hasCode(toSfaError(error), 'corrupt', 'not-found', 'bad-signature', 'unsupported-format')) return undefined
    throw error
  }
}

async function newestFirst(repository: RepositoryReader, segments: readonly LiveRef[]): Promise<LiveRef[]> {
  if (segments.length < 2) return [...segments]
  const read = async (ref: LiveRef) => ({ref, revision: (await lastCheckpointIn(repository, ref))?.revision ?? 0})
  const numbered = await toArray(mapAhead(segments, READS_AHEAD, read))
  return numbered.sort((a, b) => b.revision - a.revision).map(({ref}) => ref)
}

/** Removes tasks, except those whose ref has changed since they were judged. Returns the removed ones. */
export function removeTasks(
  repository: Repository,
  removals: readonly TaskRemoval[],
  control: Control,
): Promise<TaskRemoval[]> {
  const tried = new Set<TaskRemoval>()
  return updateRefs(repository, control, async () => {
    const current = await toArray(mapAhead(removals, READS_AHEAD, ({ref}) => repository.readRef(ref.key)))
    const isUnchanged = (i: number): boolean => current[i]?.generation === removals[i]!.ref.generation
    // A remote keeps the changes that an attempt made before it lost a race.
    const result = removals.filter((removal, i) => isUnchanged(i) || (tried.has(removal) && !isLive(current[i])))
    for (const removal of result) tried.add(removal)
    const changes = await Promise.all(
      removals.filter((_, i) => isUnchanged(i)).map((removal) => changesOf(repository, removal)),
    )
    return {changes: changes.flat(), result}
  })
}

/** The task's own ref changes first, even if it is a tombstone, so that no writer which has read it can still succeed. */
async function changesOf(repository: Repository, {ref, ended, segments}: TaskRemoval): Promise<RefChange[]> {
  const current = await toArray(mapAhead(segments, READS_AHEAD, ({key}) => repository.readRef(key)))
  // A segment that has changed stays for the next gc, and so do those before it.
  const changed = segments.findIndex(({generation}, i) => current[i]?.generation !== generation)
  return [
    ...(ended ? recordRemoval(ended.task, ended.taskId) : []),
    ...[ref, ...(changed < 0 ? segments : segments.slice(0, changed))].map(({key, generation}) => ({
      key,
      expect: generation,
      content: null,
    })),
  ]
}

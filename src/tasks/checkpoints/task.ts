// Reads a task from its ref, and moves that ref to a longer chain. The repository that keeps a task is called its home.
import {expectsCheckpoint} from '../../artifacts/names/awaiting-checkpoint.js'
import {readChainBlob} from '../../artifacts/names/chain-blob.js'
import {holdAlias, TASKS} from '../../artifacts/names/holds.js'
import {readById} from '../../artifacts/names/read-versions.js'
import {parseVersion, type Version} from '../../artifacts/names/version-ref.js'
import {SfaError} from '../../base/error.js'
import type {Link, ObjectId} from '../../format/id.js'
import {nameProblem} from '../../format/name.js'
import type {TypedLink} from '../../format/objects/links.js'
import {decodeRecord} from '../../format/objects/record.js'
import {isLive, type LiveRef} from '../../format/storage/ref.js'
import {artifactsOf} from '../../format/tasks/checkpoint.js'
import {readObject} from '../../objects/read-objects.js'
import {copyObjects} from '../../objects/transfer.js'
import {type Hashed, writeObjects} from '../../objects/write-objects.js'
import {type Control, controlOf} from '../../platform/control.js'
import {nowIn} from '../../repository/clock.js'
import {isDueToChange} from '../../repository/moved.js'
import type {Objects} from '../../repository/objects.js'
import type {RefReader, Repository, RepositoryReader} from '../../repository/repository.js'
import type {RefChange} from '../../repository/transaction.js'
import {MAX_ATTEMPTS, pauseAfterLostRace, type RefPlan, restarting} from '../../repository/update-refs.js'
import type {Verifier} from '../../signing/verifier.js'
import {type Chain, decodeChain, headOf, type State, stateOf} from './chain.js'
import {blobsOf, type ChainLayout, compare, layOut, planSegments} from './history.js'
import {searchKeysOf} from './search-keys.js'
import {SeenHeads} from './seen-heads.js'

export const isRace = (error: unknown): boolean => error instanceof SfaError && error.details.reason === 'raced'

/** Waits before another attempt if `error` is a lost race, and otherwise throws it. */
export async function backOff(error: unknown, attempt: number, startedAt: number): Promise<void> {
  if (attempt === MAX_ATTEMPTS || !isRace(error)) throw error
  await pauseAfterLostRace(attempt, startedAt)
}

/** A task as it was read from a repository. One that does not exist has an empty chain. */
export interface Task {
  name: string
  repository: RepositoryReader
  /** Its latest checkpoints. `loadOlder` gives older ones. */
  chain: Chain
  ref: LiveRef | undefined
  generation: number
}

export function requireTaskName(name: string): string {
  const problem = nameProblem(name)
  if (problem) throw new SfaError('usage', `"${name}" cannot name a task: ${problem}`)
  return name
}

/** Reads a task's latest checkpoints. Its ref is unsigned, and only locates them. `earlier` saves fetching them again. */
export async function readTask(
  repository: RepositoryReader,
  name: string,
  verifier: Verifier | undefined,
  earlier?: Task,
): Promise<Task> {
  const ref = await repository.readRef(TASKS + requireTaskName(name))
  if (!isLive(ref)) return {name, repository, chain: [], ref: undefined, generation: ref?.generation ?? 0}
  if (earlier?.ref && ref.content.roots[0]?.id === earlier.ref.content.roots[0]!.id) {
    // The chain is the same, but whom to trust may not be.
    verifier?.verify(earlier.chain.at(-1)!.envelope)
    return {...earlier, repository, ref, generation: ref.generation}
  }
  try {
    const chain = decodeChain(await readChainBlob(repository, ref), name, verifier)
    return {name, repository, chain, ref, generation: ref.generation}
  } catch (error) {
    // A newer checkpoint replaces the chain, and gc may then have freed this one.
    if ((await repository.readRef(ref.key))?.generation === ref.generation) throw error
    return readTask(repository, name, verifier)
  }
}

/** Reads a task, verified and checked against what this machine has seen of it. */
export async function openTask(
  repository: Repository,
  name: string,
  verifier: Verifier,
  earlier?: Task,
): Promise<Task> {
  const check = new SeenHeads(repository, name).rollbackCheck()
  const task = await readTask(repository, name, verifier, earlier)
  try {
    await check(task)
    return task
  } catch (error) {
    // The check may read older checkpoints, which gc removes with their task.
    if (!(await isDueToChange(error, repository, task.ref && [task.ref]))) throw error
    return openTask(repository, name, verifier)
  }
}

export async function openExistingTask(
  repository: Repository,
  name: string,
  verifier: Verifier,
): Promise<Task & {ref: LiveRef}> {
  const task = await openTask(repository, name, verifier)
  if (!task.ref)
    throw new SfaError('not-found', `There is no task ${name} in ${repository.location}`, {details: {task: name}})
  return {...task, ref: task.ref}
}

/** Opens a task for `use`, which reads what its ref reaches. It starts again if a newer checkpoint let gc free that. */
export async function withTask<T>(
  repository: Repository,
  name: string,
  verifier: Verifier,
  use: (task: Task & {ref: LiveRef}) => Promise<T>,
): Promise<T> {
  const task = await openExistingTask(repository, name, verifier)
  try {
    return await use(task)
  } catch (error) {
    if (!(await isDueToChange(error, repository, [task.ref]))) throw error
    return withTask(repository, name, verifier, use)
  }
}

/** What a task's ref keeps besides its chain and artifacts. Task records and the phases' results stay when it is closed. */
export function attachmentsOf({worktree, closed, work, phases, attempts = []}: State): TypedLink[] {
  const rootOf = (kind: TypedLink['kind'], link: Link | undefined): TypedLink[] =>
    link ? [{kind, id: link.id, size: link.size}] : []
  const trees = [work?.records, ...[...phases, ...attempts].map(({result}) => result)]
  const distinct = new Map(trees.map((tree) => [tree?.id, tree])).values()
  return [
    ...rootOf('blob', closed ? undefined : worktree?.deleted),
    ...[...distinct].flatMap((tree) => rootOf('tree', tree)),
  ]
}

/** An artifact that a checkpoint names. The task's own ref reaches it even if its version has gone. */
export async function artifactOf(repository: Repository, {ref}: Task, id: ObjectId): Promise<Version | undefined> {
  const version = await readById(repository, id)
  const root = ref?.content.roots.find((each) => each.kind === 'artifact' && each.id === id)
  if (version ?? !root) return version
  const record = decodeRecord(await readObject(await repository.objects([ref!]), root))
  return {id, record, version: 0, addedAt: record.createdAt, expiresAt: null, pins: [], ref: ref!}
}

/** The changes that move a task to `chain`. An open task holds those of its artifacts that the repository has. */
export async function planTask(
  refs: RefReader,
  task: Task,
  chain: Chain,
  layout: ChainLayout,
  keys: readonly string[] = searchKeysOf(task.name, chain.at(-1)!.checkpoint),
): Promise<RefPlan<ObjectId[]>> {
  const {id, checkpoint} = chain.at(-1)!
  const {closed = false, revision} = checkpoint
  const {recent} = layout
  const roots: TypedLink[] = [{kind: 'blob', id: recent.id, size: recent.size}, ...attachmentsOf(checkpoint)]
  const bases = task.ref ? [task.ref] : []
  const absent: ObjectId[] = []

  for (const artifact of closed ? [] : artifactsOf(checkpoint)) {
    const kept = task.ref?.content.roots.find((root) => root.kind === 'artifact' && root.id === artifact)
    const version = kept ? undefined : await readById(refs, artifact)
    const root = kept ?? version?.ref.content.roots[0]
    if (root) roots.push(root)
    else absent.push(artifact)
    if (version) bases.push(version.ref)
  }
  const aliases = roots.filter(({kind}) => kind === 'artifact').map((root) => holdAlias(root.id, task.name))
  // Retention counts from `closedAt`, since a checkpoint's own time is by its signer's clock.
  const value = {id, revision, closed, ...(closed && {closedAt: new Date(await nowIn(refs)).toISOString()})}
  const isSameHead = task.chain.at(-1)?.id === id
  const content = {value: isSameHead ? task.ref!.content.value : value, roots, aliases: [...aliases, ...keys]}
  const segments = await planSegments(refs, layout, task.ref !== undefined)
  const changes = [...segments, {key: TASKS + task.name, expect: task.generation, content}]
  return {changes, bases, result: absent}
}

function addedArtifacts(chain: Chain): ObjectId[] {
  const before = chain.length > 1 ? artifactsOf(chain.at(-2)!.checkpoint) : []
  return artifactsOf(chain.at(-1)!.checkpoint).filter((id) => !before.includes(id))
}

/**
 * Changes that write versions again as they are, so that a gc which chose them before the task held them skips them.
 * Versions that were stored for the checkpoint are protected already.
 */
function rewritten(versions: readonly LiveRef[], now: number): RefChange[] {
  return versions
    .filter((ref) => !expectsCheckpoint(parseVersion(ref), now))
    .map(({key, generation, content}) => ({key, expect: generation, content}))
}

/** What a checkpoint brings with it. */
export interface Additions {
  objects?: readonly Hashed[]
  /** Refs that reach the other objects that it needs. */
  bases?: readonly LiveRef[]
  /** Another repository's objects, from which to copy whatever the task's ref keeps besides artifacts. */
  from?: Objects
  /** Its search keys, if they are not those of a plain task. */
  keys?: readonly string[]
  required?: readonly ObjectId[]
}

/**
 * Moves a task to `chain`, or fails with `conflict` if another writer has moved it since it was read. The `required`
 * artifacts, by default those that the last checkpoint adds, must be in the repository.
 */
export async function commitTask(
  repository: Repository,
  task: Task,
  chain: Chain,
  control: Control,
  extra: Additions = {},
): Promise<void> {
  const layout = await layOut(repository, task.name, chain)
  const {required = addedArtifacts(chain)} = extra
  await restarting(async () => {
    const {changes, bases = [], result: absent} = await planTask(repository, task, chain, layout, extra.keys)
    const gone = absent.find((id) => required.includes(id))
    if (gone !== undefined) {
      throw new SfaError('not-found', `The artifact ${gone} was removed before ${task.name} could hold it`, {
        hint: 'No checkpoint was signed. Store it again, and repeat the command.',
      })
    }
    // The task's own ref comes last, so that a new artifact is not sought in an old pack that may be damaged.
    const transaction = await repository.begin({
      ...controlOf(control),
      bases: [...bases.toReversed(), ...(extra.bases ?? [])],
    })
    try {
      await writeObjects(transaction, [...blobsOf(layout), ...(extra.objects ?? [])], 'structure')
      if (extra.from) {
        const how = {...controlOf(control), trusted: false, phase: 'uploading'} as const
        await copyObjects(extra.from, attachmentsOf(stateOf(chain)), transaction, how)
      }
      const held = rewritten(
        bases.filter((ref) => ref !== task.ref),
        await nowIn(repository),
      )
      if (await transaction.commit([...changes, ...held])) return
    } catch (error) {
      if (!(await isDueToChange(error, repository, bases))) throw error
    } finally {
      await transaction.close()
    }
    const now = await readTask(repository, task.name, undefined)
    // An attempt whose reply was lost may have landed, and gc moves a ref without changing what it says.
    if (['same', 'ahead'].includes(await compare(now, headOf(chain)))) return
    if (now.chain.at(-1)?.id === task.chain.at(-1)?.id) return commitTask(repository, now, chain, control, extra)
    throw new SfaError('conflict', `Another writer saved a checkpoint of ${task.name} first`, {
      details: {reason: 'raced'},
      hint: `Look at \`sfa checkpoint show ${task.name}\`, then save again.`,
    })
  })
  await new SeenHeads(repository, task.name).note(chain, control)
}

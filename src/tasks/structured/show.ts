// `task show` and `task wait`, which only read.
import {setTimeout} from 'node:timers/promises'
import {TASKS} from '../../artifacts/names/holds.js'
import {SfaError} from '../../base/error.js'
import {formatDuration, requireCount, requireDuration} from '../../base/units.js'
import type {Output} from '../../format/tasks/work.js'
import {readObject} from '../../objects/read-objects.js'
import {type Control, throwIfAborted} from '../../platform/control.js'
import {type Preview, previewOf} from '../../preview/preview.js'
import type {Repository} from '../../repository/repository.js'
import {fingerprint} from '../../signing/primitives.js'
import {Verifier} from '../../signing/verifier.js'
import {currentCommit} from '../../source/head.js'
import {headOf, stateOf} from '../checkpoints/chain.js'
import {type CheckpointInfo, describeCheckpoint} from '../checkpoints/describe.js'
import {readHistory} from '../checkpoints/history.js'
import {withTask} from '../checkpoints/task.js'
import {KEPT_BYTES} from '../process/output.js'
import {openStructured, type TaskRevision} from './change.js'
import {momentFor} from './operation-locks.js'
import {readTaskRecords, type StructuredTask} from './task-records.js'
import {viewWork, type WorkView} from './view.js'
import {receiptsIn, taskState} from './work.js'

const LONGEST_PAUSE_MS = {local: 200, shared: 2000}
/** How long after its budget a wait still gives a slow repository to answer. */
const GRACE_MS = 5000

export interface ShowTaskOptions extends Control {
  /** Also give the end of this operation's output. */
  operation?: string
  /** The checkout to compare with the contract's commit. Default: the process's working directory. */
  cwd?: string
}

export interface WaitOptions extends Control {
  /** In milliseconds. */
  timeout: number
  /** Wait for a revision later than this, instead of until no operation is running. */
  after?: number
}

export interface StructuredView extends TaskRevision, WorkView {
  kind: 'structured'
  owner: string | null
  /** What the holder of a claim last left with `checkpoint save`. */
  handOff: Pick<CheckpointInfo, 'next' | 'savedWork'>
  /** False for a copy, which can only be read. */
  atHome: boolean
  /** Oldest first. */
  revisions: Array<{revision: number; at: string; signer: string; event: string}>
  /** With `operation`: what is kept of its output, redacted. */
  output?: {stdout: Preview | null; stderr: Preview | null}
}

export type TaskView = StructuredView | (CheckpointInfo & {kind: 'plain'; state: 'open' | 'closed'})

export async function showTask(repository: Repository, name: string, options: ShowTaskOptions = {}): Promise<TaskView> {
  return withTask(repository, name, await Verifier.load(), async (task): Promise<TaskView> => {
    const head = task.chain.at(-1)!
    if (head.checkpoint.work ?? options.operation !== undefined) {
      return showStructured(repository, {...task, ...(await readTaskRecords(repository, task))}, options)
    }
    return {kind: 'plain', state: head.checkpoint.closed ? 'closed' : 'open', ...describeCheckpoint(head)}
  })
}

async function showStructured(
  repository: Repository,
  task: StructuredTask,
  options: ShowTaskOptions,
): Promise<StructuredView> {
  const view = await viewTask(repository, task)
  const wanted = task.work.ended ? undefined : task.work.contract.source.commit
  const actual = wanted && (await currentCommit(options))
  if (wanted && actual && !actual.startsWith(wanted)) {
    view.blockers.push({
      code: 'source-changed',
      message: `The contract is for ${wanted}, and this checkout is at ${actual}`,
    })
  }
  return options.operation === undefined ? view : {...view, output: await outputOf(task, options.operation)}
}

async function viewTask(repository: Repository, task: StructuredTask): Promise<StructuredView> {
  const {name, work, summary} = task
  const {chain} = await readHistory(task)
  const moment = await momentFor(repository, work)
  const {next, savedWork} = describeCheckpoint(chain.at(-1)!)
  return {
    kind: 'structured',
    task: name,
    ...headOf(chain),
    state: taskState(work, moment),
    owner: stateOf(chain).owner ?? null,
    handOff: {next, savedWork},
    atHome: summary.home === (await repository.identify()),
    ...viewWork(work, moment),
    revisions: chain.map(({checkpoint: {revision, createdAt, signer, work: each}}) => ({
      revision,
      at: createdAt,
      signer: fingerprint(signer),
      event: each!.event,
    })),
  }
}

export async function outputOf(
  {name, work, objects}: Pick<StructuredTask, 'name' | 'work' | 'objects'>,
  id: string,
): Promise<StructuredView['output']> {
  const receipt = work.receipts.findLast((each) => each.id === id)
  if (!receipt) throw new SfaError('not-found', `The task ${name} has no operation ${id}`)
  const preview = async (output: Output | undefined): Promise<Preview | null> => {
    if (!output) return null
    const bytes = await readObject(objects, output.kept)
    const read = (offset: number, length: number) => Promise.resolve(bytes.subarray(offset, offset + length))
    const shown = await previewOf({size: bytes.length, read}, {maxBytes: KEPT_BYTES})
    return {...shown, truncated: shown.truncated || output.bytes > KEPT_BYTES}
  }
  return {stdout: await preview(receipt.end?.stdout), stderr: await preview(receipt.end?.stderr)}
}

/** Polls until no operation is running, or until a revision after `after`. A task that has ended is not waited for. */
export async function waitTask(repository: Repository, name: string, options: WaitOptions): Promise<StructuredView> {
  const {timeout, after, signal} = options
  if (typeof timeout !== 'number') throw new SfaError('usage', 'A wait needs a --timeout')
  requireDuration('--timeout', timeout)
  requireCount('--after', after)
  const deadline = performance.now() + timeout
  const verifier = await Verifier.load()
  const timedOut = (details = {}): SfaError =>
    new SfaError('timeout', `Timed out after ${formatDuration(timeout)} of waiting for ${name}`, {
      details: {task: name, ...details},
    })

  let task: StructuredTask | undefined
  for (let pause = 25; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS[repository.local ? 'local' : 'shared'])) {
    const limit = AbortSignal.timeout(
      Math.ceil(Math.min(Math.max(deadline - performance.now(), 0) + GRACE_MS, 2 ** 31 - 1)),
    )
    const view = repository.withSignal(AbortSignal.any([limit, ...(signal ? [signal] : [])]))
    try {
      if (!task || (await view.readRef(TASKS + name))?.generation !== task.generation) {
        task = await openStructured(view, name, verifier)
      }
    } catch (error) {
      throw limit.aborted && !signal?.aborted ? timedOut() : error
    }
    const {work} = task
    const moment = await momentFor(repository, work)
    const over = after === undefined ? receiptsIn(work, moment, 'running').length === 0 : work.revision > after
    if (over || work.ended) return viewTask(repository, task)
    const left = deadline - performance.now()
    if (left <= 0) throw timedOut({revision: work.revision, state: taskState(work, moment)})
    await setTimeout(Math.min(pause, left), undefined, {signal})
    throwIfAborted(signal)
  }
}

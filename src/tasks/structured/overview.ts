// A task as its page shows it. A server seldom trusts anyone's key, so here an untrusted signer is reported, and is no
// error. Every signature is still verified, and nothing is restored or run from this.
import {hasCode, SfaError} from '../../base/error.js'
import type {Link} from '../../format/id.js'
import type {Checkpoint} from '../../format/tasks/checkpoint.js'
import type {Signed} from '../../format/tasks/signature.js'
import {mapAhead, toArray} from '../../platform/pipeline.js'
import {Redactor} from '../../redaction/redactor.js'
import type {Repository} from '../../repository/repository.js'
import {fingerprint} from '../../signing/primitives.js'
import type {Verifier} from '../../signing/verifier.js'
import {type Chain, RECENT, revisionOf, startOf} from '../checkpoints/chain.js'
import {type CheckpointInfo, describeCheckpoint} from '../checkpoints/describe.js'
import {loadOlder} from '../checkpoints/history.js'
import {readTask, type Task} from '../checkpoints/task.js'
import {readResult} from '../reuse/result.js'
import {momentFor} from './operation-locks.js'
import {outputOf} from './show.js'
import {readTaskRecords} from './task-records.js'
import {viewWork, type WorkView} from './view.js'
import {taskState} from './work.js'

/** How many checkpoints are read, at most, to find the one that first had a phase's result. */
const MOST_SEARCHED = 50
const READS_AHEAD = 8

export interface Signature {
  /** The key's fingerprint. */
  signer: string
  /** Why this machine does not trust the key for the task, if it does not. */
  distrust: string | undefined
}

export interface TaskHead extends CheckpointInfo, Signature {
  state: string
}

export interface PhaseOverview {
  name: string
  /** An `outdated` phase has passed, and what it was built on has changed since. */
  state: 'passed' | 'failed' | 'outdated' | 'unfinished'
  exitCode?: number
  endedAt?: string
  artifact?: string
  /** Of the checkpoint that first had this result, if that is a recent one. */
  signature?: Signature
  hasResult: boolean
}

export interface TaskOverview extends TaskHead {
  /** In the order in which they ended. */
  phases: PhaseOverview[]
  /** The latest checkpoints, newest first. */
  checkpoints: Array<CheckpointInfo & Signature>
  /** Only for a structured task. */
  work: WorkView | undefined
  /** What the chosen phase or operation printed, redacted. `text` is undefined if nothing was kept. */
  printed: {by: string; text: string | undefined} | undefined
}

function signatureOf(signed: Signed, verifier: Verifier): Signature {
  const signer = fingerprint(signed.checkpoint.signer)
  try {
    verifier.verify(signed.envelope)
    return {signer, distrust: undefined}
  } catch (error) {
    if (!hasCode(error, 'untrusted')) throw error
    return {signer, distrust: (error as SfaError).details.reason === 'revoked' ? 'revoked' : 'not trusted'}
  }
}

async function open(repository: Repository, name: string, verifier: Verifier) {
  const task = await readTask(repository, name, undefined)
  const signed = task.chain.at(-1)
  if (!signed) throw new SfaError('not-found', `There is no task ${name} in ${repository.location}`)
  const info = describeCheckpoint(signed)
  const records = signed.checkpoint.work && (await readTaskRecords(repository, task))
  const moment = records && (await momentFor(repository, records.work))
  const work = records && viewWork(records.work, moment!)
  const plain = info.closed ? 'closed' : info.blocker !== null ? 'blocked' : info.failure ? 'failed' : 'open'
  const head: TaskHead = {
    ...info,
    ...signatureOf(signed, verifier),
    state: records ? taskState(records.work, moment!) : plain,
    blocker: info.closed ? null : work?.blockers.map(({message}) => message).join('. ') || info.blocker,
    next: info.closed ? null : (info.next ?? work?.foreground.next ?? null),
  }
  return {task, head, records, work}
}

export const readTaskHead = async (repository: Repository, name: string, verifier: Verifier): Promise<TaskHead> =>
  (await open(repository, name, verifier)).head

/** `chosen` names the phase or operation whose output to give. Default: the one that failed last. */
export async function readTaskOverview(
  repository: Repository,
  name: string,
  verifier: Verifier,
  chosen?: string,
): Promise<TaskOverview> {
  const {task, head, records, work} = await open(repository, name, verifier)
  const {phases, logs} = await readPhases(repository, task, verifier)
  const failed = [
    ...phases.filter(({state}) => state === 'failed').map((phase) => phase.name),
    ...(work?.receipts.filter(({exitCode}) => exitCode).map(({id}) => id) ?? []),
  ]
  const by = chosen ?? failed.at(-1)
  const print = async (which: string): Promise<string | undefined> => {
    if (!records) return logs.get(which)?.()
    const {stdout, stderr} = (await outputOf({name, ...records}, which))!
    return (stdout ?? stderr) ? [stdout?.text, stderr?.text].filter(Boolean).join('\n') : undefined
  }
  const checkpoints = task.chain
    .slice(-RECENT)
    .map((each) => ({...describeCheckpoint(each), ...signatureOf(each, verifier)}))
  return {
    ...head,
    phases,
    checkpoints: checkpoints.reverse(),
    work,
    printed: by === undefined ? undefined : {by, text: await print(by)},
  }
}

const has = ({phases, attempts = []}: Checkpoint, name: string, result: Link | undefined): boolean =>
  [...phases, ...attempts].some((each) => each.name === name && each.result?.id === result?.id)

async function readPhases(repository: Repository, task: Task, verifier: Verifier) {
  const {phases: completed, attempts = [], states = [], failure} = task.chain.at(-1)!.checkpoint
  const runs = [...completed, ...attempts]
  const isNewIn = (chain: Chain, {name, result}: (typeof runs)[number]): boolean =>
    startOf(chain) === 1 || !has(chain[0]!.checkpoint, name, result)
  const chain = await loadOlder(
    task,
    (some) => revisionOf(some) - startOf(some) >= MOST_SEARCHED || runs.every((run) => isNewIn(some, run)),
  )
  const objects = await repository.objects([task.ref!])
  const logs = new Map<string, () => Promise<string | undefined>>()
  const phases = await toArray(
    mapAhead(runs, READS_AHEAD, async (run): Promise<PhaseOverview> => {
      const stored = run.result && (await readResult(objects, run.result))
      logs.set(run.name, async () => {
        const bytes = await stored?.read('log')
        return bytes && new Redactor().clean(Buffer.from(bytes).toString())
      })
      const {exitCode, endedAt} = stored?.result ?? {}
      const complete = completed.find((each) => each === run)
      const first = isNewIn(chain, run)
        ? chain.find(({checkpoint}) => has(checkpoint, run.name, run.result))
        : undefined
      return {
        ...{name: run.name, exitCode, endedAt, artifact: complete?.artifact, hasResult: stored !== undefined},
        state: complete ? 'passed' : exitCode ? 'failed' : 'outdated',
        signature: first && signatureOf(first, verifier),
      }
    }),
  )
  if (phases.every(({endedAt}) => endedAt)) phases.sort((a, b) => Date.parse(a.endedAt!) - Date.parse(b.endedAt!))
  const isListed = (name: string): boolean => phases.some((each) => each.name === name)
  if (failure && !isListed(failure.phase))
    phases.push({name: failure.phase, state: 'failed', exitCode: failure.exitCode, hasResult: false})
  for (const {phase, artifact} of states)
    if (!isListed(phase)) phases.push({name: phase, state: 'unfinished', artifact, hasResult: false})
  return {phases, logs}
}

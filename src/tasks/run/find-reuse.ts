// Looks for a result to reuse: the task's own, and for a scoped phase those that any task has shared. It writes nothing.
import {hasCode, toSfaError} from '../../base/error.js'
import {toArray} from '../../platform/pipeline.js'
import {findSigner} from '../../signing/keys.js'
import {stateOf} from '../checkpoints/chain.js'
import {findInSlot} from '../checkpoints/saved-states.js'
import {latestKey} from '../reuse/description.js'
import {differencesFrom} from '../reuse/explain.js'
import {planRestoration, type Restoration} from '../reuse/restore.js'
import {LEFTOVER, readResult, type StoredResult} from '../reuse/result.js'
import {type Candidate, findShared} from '../reuse/shared.js'
import type {Admitted} from './admission.js'
import type {PhaseContext} from './context.js'
import {firstAltered, outputsBeside} from './needs.js'
import {type Origin, originOf, withOldContent} from './provenance.js'
import {keysBehind} from './upstream.js'

export const UNFINISHED = 'its last run did not finish'

/** A result that can be reused here. */
export interface Reuse extends Candidate {
  stored: StoredResult
  restoration: Restoration
  origin: Origin | undefined
}

/** Why a phase has to run, a clause each. With none, it has not run before. */
export type Reasons = string[]

/** Turns an error that only keeps a stored result from being used into a reason to run. It rethrows any other. */
export function reasonFor(error: unknown): string {
  if (!hasCode(error, 'corrupt', 'not-found', 'unsupported-format', 'unauthorized', 'limit-exceeded')) throw error
  return `its stored result cannot be had: ${toSfaError(error).message}`
}

export async function findReuse(context: PhaseContext, admitted: Admitted): Promise<Reuse | Reasons> {
  const {home, phase, stdin, options} = context
  const {task, key, slot, source, verifier, description} = admitted
  if (options.rerun) return ['--rerun asks for it']
  const whyNotReusable = source.whyNotReusable ?? stdin.whyNotReusable
  if (whyNotReusable !== undefined) return [whyNotReusable]

  // A run that is killed signs nothing, and yet may have half undone what the one before it did, as a deployment would.
  const last = context.history.find({phase, cwd: context.workspace.cwd})
  if (description.scope.length === 0 && last?.task === task.name && !last.finished) return [UNFINISHED]

  const state = stateOf(task.chain)
  const complete = state.phases.find(({name}) => name === phase)
  const shared = (sought: string): AsyncIterable<Candidate> | Candidate[] =>
    description.scope.length > 0 ? findShared(home, sought, task.name, verifier) : []
  const open = async ({ref, tree}: Candidate): Promise<StoredResult> => readResult(await home.objects([ref]), tree)
  const attempt = state.attempts?.find(({name}) => name === phase)
  const attempted = attempt && (await open({tree: attempt.result, ref: task.ref!, signers: []}).catch(() => undefined))
  // The task's own failure outranks any pass that was shared.
  if (attempted?.key === key && attempted.result.exitCode !== 0)
    return [attempted.result.doubt ?? `its last run exited ${attempted.result.exitCode}`]

  // With no run of its own, the task can only explain a miss by the latest shared result, which is sought meanwhile.
  const latest = toArray((complete?.result ?? attempted) ? [] : shared(latestKey(description))).catch(() => [])
  const reasons: Reasons = []
  let earlier: StoredResult | undefined
  const own = complete?.result
    ? [{tree: complete.result, ref: task.ref!, artifact: complete.artifact, signers: keysBehind(task, complete)}]
    : []
  for (const candidates of [own, shared(key)]) {
    for await (const candidate of candidates) {
      try {
        const stored = await open(candidate)
        earlier ??= stored
        if (stored.key !== key) continue
        const restoration = verifier.trustsAll(candidate.signers, task.name)
          ? await checkResult(context, admitted, stored, candidate)
          : 'its result rests on a key that is not trusted for this task'
        if (typeof restoration === 'string') reasons.push(restoration)
        else {
          const origin = await originOfReuse(context, admitted, stored, candidate)
          if (!stored.result.unclean || origin?.commit === undefined) return {...candidate, stored, restoration, origin}
          reasons.push('its stored result was built in a dirty checkout, and this one is clean')
        }
      } catch (error) {
        reasons.push(reasonFor(error))
      }
    }
  }
  if (reasons.length > 0) return reasons.slice(0, 1)
  if (findInSlot(state, {phase, key: slot})) return [UNFINISHED]

  earlier ??= attempted
  for (const candidate of earlier ? [] : await latest) earlier ??= await open(candidate).catch(() => undefined)
  if (!earlier) return complete ? ['the task has it as done, but with no result that `sfa run` can reuse'] : []
  if (earlier.key !== key) return differencesFrom(earlier, admitted, await findSigner())
  return [earlier.result.doubt ?? 'the task has since moved to other work']
}

/** Where reused outputs come from. Undefined if they need no attestation, as when this checkout has seen to that already. */
async function originOfReuse(
  context: PhaseContext,
  admitted: Admitted,
  {result}: StoredResult,
  {artifact}: Candidate,
): Promise<Origin | undefined> {
  const {history, phase, workspace} = context
  const {task, source, needed} = admitted
  const last = history.find({phase, cwd: workspace.cwd})
  const isAttested = last?.task === task.name && last.artifact === artifact && last.commit === source.commit
  if (artifact === undefined || (isAttested && !result.unclean && context.options.pin === undefined)) return undefined
  if (!workspace.inGit) return {}
  const origin = await originOf(context, admitted, (await outputsBeside(context, task, needed)).files)
  return withOldContent(origin, result.carriedOver)
}

/** Returns how to restore a result that has the right key, or else why it will not do. */
async function checkResult(
  context: PhaseContext,
  {task, source}: Admitted,
  {result, read}: StoredResult,
  {artifact}: Candidate,
): Promise<Restoration | string> {
  const {stdin, options} = context
  if (result.doubt !== undefined) return `in its last run, ${result.doubt}`
  // If that run's input had ended, this one's may only be slow, and is worth a wait.
  if (stdin.isSilent) await stdin.hashPipe({waitIfSilent: !result.ignoredStdin})
  if (stdin.isSilent && !result.ignoredStdin) return 'standard input is still open, and in its last run it had ended'
  if (stdin.digest !== null && result.consumedStdin === undefined) return 'another version of sfa ran it'
  const altered = await firstAltered(context, result.beside)
  if (altered !== undefined) return `${altered}, an output of another phase, differs`
  const [restoration, leftover] = await Promise.all([planRestoration(context, task, source, artifact), read(LEFTOVER)])
  // What was built on old outputs may hold stale content. It is up to date where it stands, and is never restored.
  if (leftover && typeof restoration !== 'string' && (restoration.writes || options.clean))
    return `its stored result was built on an old ${Buffer.from(leftover).toString()} (--clean avoids that)`
  return restoration
}

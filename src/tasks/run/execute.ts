import {type FollowUp} from '../../artifacts/transfer/version-copy.js'
import {withheldAmong} from '../../artifacts/write/record.js'
import {hasCode} from '../../base/error.js'
import {type Skipped} from '../../files/scan.js'
import {type ObjectId} from '../../format/id.js'
import type {Result} from '../../format/tasks/phase.js'
import type {Signed} from '../../format/tasks/signature.js'
import {throwIfAborted} from '../../platform/control.js'
import {toText} from '../../platform/paths.js'
import {Redactor} from '../../redaction/redactor.js'
import {type Signer} from '../../signing/keys.js'
import {appendCheckpoint} from '../checkpoints/append.js'
import {afterAttempt} from '../checkpoints/blockers.js'
import {type State, stateOf} from '../checkpoints/chain.js'
import {hashOf} from '../checkpoints/identity.js'
import {updateLocalCopy} from '../checkpoints/local-copy.js'
import {afterRun, type PhaseRun} from '../checkpoints/phases.js'
import {SeenHeads} from '../checkpoints/seen-heads.js'
import {openTask} from '../checkpoints/task.js'
import {failureFingerprint} from '../process/fingerprint.js'
import {fail, REFUSED, reportOf, type RunReport} from '../process/report.js'
import {type Captured, runCaptured} from '../reuse/capture.js'
import {encodeFiles, saltedByKey} from '../reuse/description.js'
import {findWritten, type OutputsBefore, prepareOutputs} from '../reuse/outputs.js'
import {planRestoration} from '../reuse/restore.js'
import {encodeResult, LEFTOVER} from '../reuse/result.js'
import {shareRun} from '../reuse/shared.js'
import {secretsOfSource} from '../reuse/source-secrets.js'
import {withSignal} from '../state/context.js'
import type {Admitted} from './admission.js'
import {noteInHistory, type PhaseContext} from './context.js'
import {UNFINISHED} from './find-reuse.js'
import {planCheckpoint, type PlannedCheckpoint} from './follow-up.js'
import {type Beside, outputsBeside, productOf} from './needs.js'
import {
  editBeyondScope,
  type Origin,
  originOf,
  signingFor,
  spoiled,
  whyNotOnCommit,
  withOldContent,
} from './provenance.js'
import {beginNote} from './recording.js'
import {type StartedState, startState, whyUnlikeUnbroken} from './start-state.js'
import {deliverInto, reportInterruption} from './store-outputs.js'
import {supersede} from './undelivered.js'
import {noteKeys} from './upstream.js'

interface Outcome {
  report: RunReport
  head?: Signed
}

/** A command that has ended, with what was known before it started. */
interface Ran {
  begun: PhaseRun
  signer: Signer
  origin: Origin
  beside: Beside
  before: OutputsBefore
  captured: Captured
  state: StartedState | undefined
  isInterrupted: boolean
}

/**
 * Runs a phase's command, saves its state unless it has finished, delivers its outputs, and only then stores a
 * checkpoint that names them. It throws only before the command starts.
 */
export async function executePhase(context: PhaseContext, admitted: Admitted): Promise<Outcome> {
  const {workspace, command, declaration, stdin, options} = context
  const {task, source, env} = admitted
  const {note: begun, signer} = await beginNote(context, admitted)
  const beside = await outputsBeside(context, task, admitted.needed)
  let origin = await originOf(context, admitted, beside.files)
  const state = declaration.state.length > 0 ? await startState(context, admitted, begun) : undefined
  if (state) begun.phase.upstream = state.upstream
  await noteInHistory(context)
  await noteKeys(context, begun.phase.upstream!)
  const before = await prepareOutputs(context, task, source, admitted.needed.outputs, state?.start.paths)
  if (origin.commit !== undefined && before.ofNeeded.size > 0)
    origin = spoiled(origin, await whyNotOnCommit(context, admitted, origin.commit, before.ofNeeded))
  await state?.saver.prepare(before)
  throwIfAborted(options.signal)

  const saver = state?.saver
  const secrets = secretsOfSource(workspace, source)
  const capture = {env, root: workspace.root, stdin, secrets, keepsLog: options.log !== false, lock: context.lock}
  const continued = {supervise: saver?.supervise, earlierSteps: state?.start.manifest?.steps}
  const captured = await runCaptured(command, {...capture, ...continued}, options).catch(async (error: unknown) => {
    await saver?.cancel()
    throw error
  })
  const {exit} = captured
  const report = reportOf(exit)
  const hasFinished = exit.status === 0 && !options.signal?.aborted
  const failures: unknown[] = []
  await (hasFinished ? saver?.cancel() : saver?.saveLast(exit).catch((error: unknown) => failures.push(error)))
  const isInterrupted = !hasFinished && !exit.error && Boolean(options.signal?.aborted)
  if (isInterrupted) reportInterruption(report, context)
  for (const error of failures) fail(report, error, true)
  if (state) report.state = {restored: state.start.artifact ?? null, saved: saver!.saved ?? null}
  report.checkpoint = saver?.head?.id ?? null
  // A command that never began, or whose output was lost, says nothing about the work.
  if (exit.error) return {report, head: saver?.head}

  const ran = {begun, signer, origin, beside, before, captured, state, isInterrupted}
  const head = await recordRun(isInterrupted ? withSignal(context, undefined) : context, admitted, ran, report)
  if (head && hasFinished && saver) {
    await saver.drop(head.checkpoint)
    report.state!.saved = null
  }
  return {report, head: head ?? saver?.head}
}

/** Delivers a command's outputs and signs its checkpoint, which it returns. What goes wrong is added to the report. */
async function recordRun(
  context: PhaseContext,
  admitted: Admitted,
  {begun, signer, origin: atStart, beside, before, captured, state: started, isInterrupted}: Ran,
  report: RunReport,
): Promise<Signed | undefined> {
  const {store, home, workspace, stdin, options} = context
  const {task, source, description, values, files, attempt, spentEvents} = admitted
  const {exit} = captured
  try {
    const succeeded = exit.status === 0 && !isInterrupted
    const written = await findWritten(context, task, source, before)
    const whatChanged = succeeded ? ((await source.changed()) ?? (await beside.changed())) : undefined
    const mixed = started?.start.isMixed ? 'it continued from state that another source had left' : undefined
    const hasOld = succeeded && (written.leftover ?? written.carriedOver) !== undefined
    const clean = hasOld ? await equalCleanResult(context, admitted).catch(() => undefined) : undefined
    const old = succeeded && (!clean || clean.unclean) ? written.carriedOver : undefined
    const carriedOver = old && new Redactor().redact(toText(old))
    const origin = succeeded
      ? withOldContent(
          spoiled(atStart, whatChanged ?? mixed ?? (await editBeyondScope(context, admitted, atStart))),
          carriedOver,
        )
      : {}
    const whyNotReusable = succeeded
      ? (source.whyNotReusable ??
        (started && whyUnlikeUnbroken(started.start, captured)) ??
        captured.whyNotReusable ??
        whatChanged ??
        written.whyNotReusable)
      : undefined
    // A reason that lies in the command's streams is common and harmless, so it is only named when the phase next runs.
    if (whyNotReusable !== undefined && whyNotReusable !== captured.whyNotReusable)
      options.onWarning?.(`This phase cannot be reused, because ${whyNotReusable}.`)
    const result: Result = {
      format: 1,
      exitCode: isInterrupted ? exit.status || REFUSED : exit.status,
      endedAt: new Date().toISOString(),
      doubt: isInterrupted ? UNFINISHED : whyNotReusable && new Redactor().redact(whyNotReusable),
      unclean: origin.isBeyondKey || undefined,
      carriedOver,
      ignoredStdin: stdin.isSilent,
      consumedStdin: stdin.consumed,
      beside: beside.digests,
      hiddenByKey: {signer: signer.publicKey, hashes: saltedByKey(values, signer)},
    }
    // Only a result that can be reused needs more than its log.
    const isReusable = succeeded && whyNotReusable === undefined
    const others = [...captured.files].filter(([name]) => isReusable || name === 'log')
    const leftover = isReusable ? written.leftover : undefined
    if (leftover && !clean) others.push([LEFTOVER, Buffer.from(leftover, 'latin1')])
    const {tree, objects} = encodeResult(description, result, [['files', encodeFiles(files)], ...others])
    const note: PhaseRun = {
      ...begun,
      phase: {...begun.phase, result: tree},
      ...(!isReusable && {key: undefined, sharedAs: undefined}),
    }

    const {retries, retryOn, blockOnExit = exit.status} = options
    const reason = !succeeded && blockOnExit === exit.status ? `it failed with status ${exit.status}` : undefined
    const fingerprint = !succeeded && !isInterrupted && failureFingerprint(exit.status, captured.stderr, workspace.root)
    // An interruption says nothing against a result that another run has reached meanwhile.
    const isOvertaken = ({phases}: State): boolean =>
      isInterrupted && phases.some((each) => each.name === context.phase && each.result?.id !== begun.previous)
    const advance = (state: State, output?: {id: ObjectId; digest: ObjectId}): State => ({
      ...(isOvertaken(state)
        ? state
        : afterRun(state, note, succeeded, succeeded ? output && {id: output.id, digest: output.digest} : undefined)),
      // An interruption is no failure, so it sets no blocker and spends no retry.
      ...(!isInterrupted && afterAttempt(state, attempt, {retries, retryOn, succeeded, spentEvents, reason})),
      ...(fingerprint && {failure: {phase: context.phase, exitCode: exit.status, fingerprint}}),
      owner: context.owner ?? state.owner,
    })
    let planned: PlannedCheckpoint | undefined
    const planFollowUp = async (id: ObjectId, skipped: Skipped[]): Promise<FollowUp | undefined> =>
      succeeded && !hasWithheld(skipped)
        ? (planned = await planCheckpoint(context, task, {id, run: note, objects, advance}))
        : undefined

    const owner = context.owner ?? stateOf(task.chain).owner
    const signing = succeeded ? signingFor(context, signer, origin) : undefined
    const delivery = {
      owner,
      paths: written.paths,
      source: note.facts.source,
      signing,
      note: succeeded ? note : undefined,
    }
    // Publishing would create a remote in the place of one that has vanished under a long job. The store gets the outputs.
    if (started && home !== store) {
      await openTask(home, task.name, admitted.verifier, task).catch(async (error: unknown) => {
        if (!hasCode(error, 'stale')) return
        await deliverInto(report, context, {...delivery, note: undefined, isInterrupted, isLocal: true})
        throw error
      })
    }
    const output = await deliverInto(report, context, {...delivery, planFollowUp, isInterrupted})
    await noteInHistory(context, {
      artifact: report.artifact ?? undefined,
      hasStrays: written.hasStrays,
      commit: origin.commit,
    })
    await noteKeys(context, begun.phase.upstream!)
    if (succeeded && report.errors.length > 0) {
      // The store keeps the result beside the unpublished outputs, until `retry` or the same run publishes both.
      const artifact = report.artifact === null ? undefined : {id: report.artifact, name: context.declaration.name!}
      if (artifact)
        await shareRun(store, {...note, sharedAs: [hashOf('unpublished', tree.id)]}, objects, artifact, options)
      return undefined
    }

    // The planned checkpoint may have been stored even if its commit then failed.
    const isRecorded = ({phases}: State): boolean => phases.some(({result}) => result?.id === tree.id)
    const change = (state: State): State | undefined =>
      planned && isRecorded(state) ? undefined : advance(state, output)
    const appended = planned?.isDone
      ? undefined
      : await appendCheckpoint(home, task.name, options, change, {earlier: task, objects, reopen: true})
    if (!appended) await new SeenHeads(home, task.name).note(planned!.chain, options)
    const head = appended ?? planned!.chain.at(-1)!
    report.checkpoint = head.id
    if (!planned?.isDone && !hasWithheld(output?.skipped ?? [])) await shareRun(home, note, objects, output, options)
    if (succeeded && home !== store) await supersede(store, task.name, context.phase, home.location)
    await updateLocalCopy(store, home, task, options)
    return head
  } catch (error) {
    fail(report, error, !options.optional)
    return undefined
  }
}

const hasWithheld = (skipped: Skipped[]): boolean => withheldAmong(skipped).paths.length > 0

/** The task's result for the same key, if it was built on no leftovers and the outputs on disk equal its own. */
async function equalCleanResult(context: PhaseContext, {task, source, key}: Admitted): Promise<Result | undefined> {
  const phase = stateOf(task.chain).phases.find(({name}) => name === context.phase)
  const stored = phase && (await productOf(context.home, task, phase)).stored
  if (stored?.key !== key || stored.result.doubt !== undefined || (await stored.read(LEFTOVER))) return undefined
  const restoration = await planRestoration(context, task, source, phase!.artifact)
  return typeof restoration !== 'string' && !restoration.writes ? stored.result : undefined
}

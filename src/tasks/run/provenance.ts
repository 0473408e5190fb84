// Whether a phase's outputs come from a commit, as their attestation then says.
import {readNotes} from '../../artifacts/names/note-refs.js'
import type {Version} from '../../artifacts/names/version-ref.js'
import {noCommitWarning, type Signing} from '../../artifacts/notes/attest.js'
import {ATTESTATION_NOTES, genuine} from '../../artifacts/notes/attestations.js'
import {hasCode} from '../../base/error.js'
import {withheldOf} from '../../format/objects/withheld-list.js'
import {isWithinAny, joinRaw, toRaw, toText, withAncestors} from '../../platform/paths.js'
import type {Repository} from '../../repository/repository.js'
import type {Signer} from '../../signing/keys.js'
import {type Content, type Contents, isSame} from '../../source/content.js'
import {cleanSource} from '../../source/workspace.js'
import {stateOf} from '../checkpoints/chain.js'
import {asChanges, readPart, type TaskPart} from '../checkpoints/contents.js'
import {sourceHash} from '../checkpoints/phases.js'
import type {Admitted} from './admission.js'
import type {PhaseContext} from './context.js'

/** Outside Git it has neither a `commit` nor a `cause`. */
export interface Origin {
  commit?: string
  /** Why it has no commit. */
  cause?: string
  /** Whether the cause is something that the phase's key does not cover, so that a clean checkout may have the same key. */
  isBeyondKey?: boolean
}

export const spoiled = (origin: Origin, cause: string | undefined): Origin =>
  cause !== undefined && (origin.commit ?? origin.cause) !== undefined ? {cause, isBeyondKey: true} : origin

/** The origin of outputs among which `path` holds what the command did not build. */
export const withOldContent = (origin: Origin, path: string | undefined): Origin =>
  path !== undefined && origin.commit !== undefined
    ? {cause: `${path} may be left from an earlier build (--clean avoids that)`}
    : origin

/** Looks at the checkout, and at the outputs of other phases that lie `beside` this one, before anything changes them. */
export async function originOf(context: PhaseContext, admitted: Admitted, beside: Contents): Promise<Origin> {
  const {workspace, declaration, options} = context
  const isOutput = workspace.skipping(admitted.outputs)
  const isUntrackedOutput = (path: string, isCommitted?: boolean): boolean => !isCommitted && isOutput(path)
  const {commit, cause, paths} = (await workspace.cleanliness(isUntrackedOutput, {signal: options.signal})) ?? {}
  if (commit !== undefined) return spoiled({commit}, await whyNotOnCommit(context, admitted, commit, beside))
  const covered = declaration.scope.length > 0 ? [...declaration.scope, ...declaration.inputs].map(toRaw) : ['']
  return {cause, isBeyondKey: cause !== undefined && !paths?.every((path) => isWithinAny(path, covered))}
}

/** Names a tracked file that has changed since `originOf` outside the phase's scope, where nothing else looks. */
export async function editBeyondScope(
  {workspace, declaration}: PhaseContext,
  {outputs}: Admitted,
  {commit}: Origin,
): Promise<string | undefined> {
  if (commit === undefined || declaration.scope.length === 0) return undefined
  const isOutput = workspace.skipping(outputs)
  return (await workspace.cleanliness((path, isCommitted) => !isCommitted || isOutput(path), {}))?.cause
}

/** Only a phase that pins is warned of a missing commit, since most runs in a dirty checkout are no release. */
export function signingFor(
  {taskName: task, phase, options}: PhaseContext,
  signer: Signer,
  {commit, cause}: Origin,
): Signing {
  if (cause !== undefined && options.pin !== undefined) options.onWarning?.(noCommitWarning(cause))
  return {signer, build: {kind: 'phase', task, phase, commit, dirty: cause !== undefined}}
}

/** Says what the phase rests on that did not come from `commit`: a needed phase, or a file among other phases' outputs. */
export async function whyNotOnCommit(
  context: PhaseContext,
  admitted: Admitted,
  commit: string,
  beside: Contents,
): Promise<string | undefined> {
  const {task, needed, source} = admitted
  // What a phase without outputs has left, such as installed packages, cannot be compared.
  const stale = stateOf(task.chain).phases.find(
    ({name, artifact, source: hash}) =>
      artifact === undefined &&
      hash !== undefined &&
      hash !== sourceHash(cleanSource(commit)) &&
      needed.results.some(([each]) => each === name),
  )
  if (stale) return `the needed phase ${stale.name} ran on another source`
  if (beside.size === 0) return undefined

  const parts = await outputsOfCommit(context, admitted, commit, beside)
  const stored = parts.map((part) => asChanges([part]))
  const withheld = parts.flatMap(({cwd, version}) =>
    withheldOf(version.record).paths.map((path) => toRaw(joinRaw(cwd, path))),
  )
  const isKnown = ([path, content]: [string, Content]): boolean =>
    stored.some((contents) => isSame(contents.get(path), content)) || isWithinAny(path, withheld) || source.tracks(path)
  const [foreign] = [...beside].find((file) => !isKnown(file)) ?? []
  return foreign && `${toText(foreign)} is not as a phase built it from this commit`
}

/** The outputs that phases have built from `commit`, of those that may hold the files `beside`. */
async function outputsOfCommit(
  context: PhaseContext,
  admitted: Admitted,
  commit: string,
  beside: Contents,
): Promise<TaskPart[]> {
  const {store, home, history, phase} = context
  const {task, verifier} = admitted
  const directories = new Set([...beside.keys()].flatMap(withAncestors))
  const here = history.entries.filter(({outputs}) => outputs.some((path) => directories.has(toRaw(path))))
  // What the history lacks came by `resume`, or under another configuration directory.
  const elsewhere = stateOf(task.chain).phases.filter(
    ({name, artifact}) => name !== phase && !history.entries.some((each) => each.artifact === artifact),
  )
  const isAttested = async (repository: Repository, version: Version): Promise<boolean> =>
    (await readNotes(repository, ATTESTATION_NOTES, version))
      .map((stored) => genuine(stored, version))
      .some((each) => each?.commit === commit && verifier.trustsAll([each.signer], task.name))
  const read = async ({
    artifact,
    cwd,
    commit: noted,
  }: {
    artifact?: string
    cwd?: string
    commit?: string
  }): Promise<TaskPart[]> => {
    for (const repository of artifact === undefined ? [] : new Set([store, home])) {
      const part = await readPart(
        repository,
        repository === home ? task : {...task, ref: undefined},
        artifact!,
        cwd,
      ).catch((error: unknown) => {
        if (!hasCode(error, 'not-found', 'corrupt', 'unauthorized')) throw error
      })
      if (part && (noted === commit || (await isAttested(repository, part.version)))) return [part]
    }
    return []
  }
  return (await Promise.all([...here, ...elsewhere].map(read))).flat()
}

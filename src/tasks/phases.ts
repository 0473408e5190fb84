import type {Phase} from '../format/checkpoint.js'
import {SfaError} from '../format/error.js'
import {labelProblem} from '../format/name.js'
import type {State} from './chain.js'
import {union, unlessEmpty} from './identity.js'

export function requirePhaseName(name: string): string {
  const problem = labelProblem(name)
  if (problem) throw new SfaError('usage', `"${name}" cannot name a phase: ${problem}`)
  return name
}

/** One run of a phase, as a checkpoint will record it. */
export interface PhaseRun {
  phase: Phase
  facts: Pick<State, 'source' | 'cwd' | 'inputs' | 'outputs'>
  /** The digest of the outputs that the phase had before, which its dependents were built on. */
  previousDigest?: string
}

/** The state after a run: with `output` if it completed with one, and with `completed` false if it failed. */
export function afterRun(
  state: State,
  {phase, facts, previousDigest}: PhaseRun,
  completed: boolean,
  output?: State['lastArtifact'],
): State {
  const position = state.phases.findIndex(({name}) => name === phase.name)
  const sameCommit = state.source?.commit === facts.source?.commit
  const outdated = new Set(completed && (output?.digest ?? phase.key) !== previousDigest ? [phase.name] : [])
  // What was built from another source, or on outputs that have now changed, is no longer complete.
  const phases = state.phases.flatMap((other, index) => {
    if (index === position) return completed ? [{...phase, artifact: output?.id}] : []
    const superseded =
      other.source !== undefined &&
      other.source !== phase.source &&
      (!sameCommit || (position >= 0 && index > position))
    if (!superseded && !other.needs?.some((needed) => outdated.has(needed))) return [other]
    outdated.add(other.name)
    return []
  })
  if (completed && position < 0) phases.push({...phase, artifact: output?.id})
  const dropped =
    state.phases.some(({artifact}) => artifact === state.lastArtifact?.id) &&
    !phases.some(({artifact}) => artifact === state.lastArtifact?.id)
  return {
    ...state,
    ...facts,
    outputs: unlessEmpty(union(state.outputs, facts.outputs)),
    phases,
    lastArtifact: output ?? (dropped ? undefined : state.lastArtifact),
    worktree: sameCommit && facts.source?.digest !== null ? state.worktree : undefined,
    failure: completed && state.failure?.phase === phase.name ? undefined : state.failure,
  }
}

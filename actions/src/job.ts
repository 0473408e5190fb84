// Tells which job of a run stored an artifact, across the run's attempts.
import {ifPossible} from '../../src/base/error.js'
import {sha256} from '../../src/compute/hash.js'
import type {Artifact} from '../../src/index.js'
import {text} from './inputs.js'
import {fromRunner} from './names.js'

/** The label for a job's id and its leg of a matrix. Every call of a reusable workflow gives its job the same ones. */
const JOB = 'actions.job'
/** The label for the jobs that called the job's workflow. It is absent if they were not known. */
const CALLERS = 'actions.callers'

const shortHash = (value: string): string => sha256(Buffer.from(value)).slice(0, 12)

/** GitHub's own name for the running job. A runner that does not set the variable has it as a claim of the job's token. */
function orchestrationId(): string | undefined {
  const {ACTIONS_ORCHESTRATION_ID: id, ACTIONS_RUNTIME_TOKEN: token = ''} = process.env
  if (id) return id
  const payload = Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()
  const claims = ifPossible(() => JSON.parse(payload) as Record<string, unknown> | null)
  return [claims?.orch_id, claims?.orchid].find((claim) => typeof claim === 'string')
}

/**
 * The jobs that called this job's workflow, which are none for the run's own workflow. The orchestration id is
 * `PLAN.CALLER….JOB.LEG`, and PLAN belongs to one attempt. GitHub does not document that, so any other shape gives undefined.
 */
function callersOf(job: string): string | undefined {
  const [, ...path] = orchestrationId()?.split('.') ?? []
  return path.at(-2)?.toLowerCase() === job.toLowerCase() ? path.slice(0, -2).join('.') : undefined
}

/** The labels that identify the running job. */
export function jobLabels(): Record<string, string> {
  const job = fromRunner('GITHUB_JOB')
  const callers = text('caller') ?? callersOf(job)
  return {
    [JOB]: shortHash(`${job} ${text('matrix') ?? ''}`),
    ...(callers !== undefined && {[CALLERS]: shortHash(callers)}),
  }
}

/** Whether the job with these labels stored one of `versions`. With `perhaps`, another call of its workflow may have. */
export function hasStored(own: Record<string, string>, versions: readonly Artifact[]): 'yes' | 'no' | 'perhaps' {
  const callers = versions.filter(({labels}) => labels[JOB] === own[JOB]).map(({labels}) => labels[CALLERS])
  if (own[CALLERS] === undefined) return callers.length > 0 ? 'perhaps' : 'no'
  return callers.includes(own[CALLERS]) ? 'yes' : callers.includes(undefined) ? 'perhaps' : 'no'
}

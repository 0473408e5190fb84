// The jobs that threads run, and the messages that carry them.
import type {ErrorCode} from '../../base/error.js'
import {hashChunks} from '../../compute/chunking.js'
import {encodeFrame} from '../../compute/frames.js'
import {digestBytes, digestFile, finishDigest, hashFiles, readFiles} from './read-jobs.js'
import {unpack} from './write-jobs.js'

/** Does nothing. Its reply shows that a thread has started. */
const ready = (): void => undefined

/** Bulk bytes travel in shared memory, never in a message. */
const JOBS = {ready, readFiles, hashFiles, hashChunks, encodeFrame, unpack, digestBytes, digestFile, finishDigest}

type Jobs = typeof JOBS
export type JobName = keyof Jobs
/** Runs a job, on whichever thread. */
export type Run = <Name extends JobName>(
  name: Name,
  ...input: Parameters<Jobs[Name]>
) => Promise<Awaited<ReturnType<Jobs[Name]>>>

export interface JobRequest {
  serial: number
  name: JobName
  input: unknown[]
}

export interface JobReply {
  serial: number
  output?: unknown
  error?: {code: ErrorCode; message: string; hint: string | undefined; details: Record<string, unknown>}
}

export async function runJob(name: JobName, ...input: unknown[]): Promise<unknown> {
  return await (JOBS[name] as (...input: unknown[]) => unknown)(...input)
}

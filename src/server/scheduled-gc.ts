import {setTimeout} from 'node:timers/promises'
import {runOnStore} from '../artifacts/in-child.js'
import type {GcResult} from '../artifacts/retention/gc.js'
import {type ErrorCode, toSfaError} from '../base/error.js'
import type {Control} from '../platform/control.js'
import type {Repository} from '../repository/repository.js'

/** The first run comes this soon, so that a server which is restarted often still collects. */
const FIRST_RUN_MS = 60_000
const LONGEST_TIMER_MS = 2 ** 31 - 1

/** One scheduled run of gc, as the log has it. */
export interface GcEntry {
  event: 'gc'
  time: string
  ok: boolean
  ms: number
  /** How many versions went. */
  removed: number
  freedBytes: number
  error?: ErrorCode
  message?: string
}

interface Schedule extends Control {
  /** Milliseconds from the end of one run to the start of the next. */
  every: number
  maxSize: number | undefined
  signal: AbortSignal
  onRun: (entry: GcEntry) => void
}

/** Runs gc in a child process, again and again, until the signal. A failure is reported, and the next run is tried. */
export async function collectOnSchedule(store: Repository, schedule: Schedule): Promise<void> {
  const {every, maxSize, signal, onRun} = schedule
  const command = ['gc', ...(maxSize === undefined ? [] : ['--max-size', String(maxSize)])]
  for (let pause = Math.min(every, FIRST_RUN_MS); await wait(pause, signal); pause = every) {
    const [time, started] = [new Date().toISOString(), performance.now()]
    const outcome = await runOnStore<GcResult>(store, command, schedule).then(
      ({removed, freedBytes}) => ({ok: true, removed: removed.length, freedBytes}),
      (cause: unknown) => {
        const {code, message} = toSfaError(cause)
        return {ok: false, removed: 0, freedBytes: 0, error: code, message}
      },
    )
    if (outcome.ok || !signal.aborted)
      onRun({event: 'gc', time, ms: Math.round(performance.now() - started), ...outcome})
  }
}

/** Returns false if the signal came first. */
async function wait(milliseconds: number, signal: AbortSignal): Promise<boolean> {
  for (let left = milliseconds; left > 0 && !signal.aborted; left -= LONGEST_TIMER_MS)
    await setTimeout(Math.min(left, LONGEST_TIMER_MS), undefined, {signal}).catch(() => undefined)
  return !signal.aborted
}

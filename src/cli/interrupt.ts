import {constants} from 'node:os'

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const
const controller = new AbortController()

/** Aborts at the first signal. Its reason is the exit status that shells expect for that signal. */
export const interruption: AbortSignal = controller.signal

/** The first signal asks the work to stop and tidy up. A second ends the process at once, which the store survives. */
export function catchSignals(): void {
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      const status = 128 + constants.signals[signal]
      if (interruption.aborted) process.exit(status)
      controller.abort(status)
    })
  }
}

// `sfa serve` runs its server in a child process. LMDB maps the index, so damage to that file ends a process with a signal
// that Node cannot catch. The parent says so, and starts the server again.
import {type ChildProcess, fork} from 'node:child_process'
import {once} from 'node:events'
import {SfaError} from '../base/error.js'
import {hasCrashed} from '../platform/system/programs.js'
import {catchSignals, interruption} from './interrupt.js'
import {printNotes} from './output/streams.js'

/** Marks the child. Its value is the address at which the one before it listened, if there was one. */
const MARK = 'SFA_SUPERVISED'
const MOST_CRASHES = 5
const CRASH_WINDOW_MS = 60_000

export interface Supervised {
  /** Where to listen after a crash, since port 0 would take another. */
  listen: string | undefined
  /** Tells the parent that the server listens. */
  announce: (url: string) => void
  /** Resolves when the server is to stop. */
  stopped: () => Promise<unknown>
}

/** In the child, gives its link to the parent. A parent that is killed takes the child with it. */
export function supervised(): Supervised | undefined {
  const listen = process.env[MARK]
  if (listen === undefined || !process.send) return undefined
  process.once('disconnect', () => process.exit(1))
  const asked = once(process, 'message')
  return {
    listen: listen || undefined,
    announce: (url) => process.send!(url),
    stopped: () => (interruption.aborted ? Promise.resolve() : Promise.race([asked, once(interruption, 'abort')])),
  }
}

/** Runs this command line in a child, and again after a crash. Returns the status with which the last one exited. */
export async function supervise(): Promise<number> {
  catchSignals()
  let [listen, crashes] = ['', [] as number[]]
  let child: ChildProcess
  // A message, since Windows has no signal that a process can catch.
  interruption.addEventListener('abort', () => child.send('stop', () => undefined))
  for (;;) {
    child = fork(process.argv[1]!, process.argv.slice(2), {env: {...process.env, [MARK]: listen}})
    child.on('message', (url: string) => (listen = url.replace(/^\w+:\/\//, '')))
    const [status, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals | null]
    if (signal === null && !hasCrashed(status, signal)) return status!
    // A signal for the whole group may come before the child has set its handlers.
    if (interruption.aborted && !hasCrashed(status, signal) && signal !== 'SIGKILL') return 0
    const ending = `The server was ended by ${signal ?? `status ${status!}`}`
    crashes = [...crashes.filter((time) => performance.now() - time < CRASH_WINDOW_MS), performance.now()]
    if (interruption.aborted || listen === '') throw new SfaError('io', `${ending}. ${causeOf(signal)}`)
    if (crashes.length === MOST_CRASHES)
      throw new SfaError('io', `${ending}, for the ${MOST_CRASHES}th time in a minute`, {
        hint: 'Run `sfa reindex` and `sfa verify` on its store.',
      })
    await printNotes(`warning: ${ending}. ${causeOf(signal)} Nothing that was acknowledged is lost. Starting it again.`)
  }
}

function causeOf(signal: NodeJS.Signals | null): string {
  if (signal === 'SIGBUS' || signal === 'SIGSEGV')
    return "The store's index was probably cut short or damaged, and sfa rebuilds it from the journal."
  return signal === 'SIGKILL' || signal === 'SIGABRT'
    ? 'It may have run out of memory.'
    : 'Another process may have sent that.'
}

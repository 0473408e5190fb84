import {spawn} from 'node:child_process'
import {once} from 'node:events'
import {constants} from 'node:os'
import type {Readable, Writable} from 'node:stream'
import {setTimeout} from 'node:timers/promises'
import {hasCode, SfaError} from '../format/error.js'

const TAIL_BYTES = 64 * 1024
/** A process that the command leaves running may hold its stderr open for good. */
const DRAIN_MS = 250

export interface ChildOptions {
  /** Default: the process's working directory. */
  cwd?: string
  /** Ends the command with SIGTERM. With `onSpawn`, passing signals on is left to the caller. */
  signal?: AbortSignal
  onSpawn?: (kill: (signal: NodeJS.Signals) => boolean) => void
  /** Where the command's stderr is copied, if a task needs it read for a fingerprint. Without this it is inherited, and not read. */
  stderr?: Writable
  /** Send the command's stdout to this process's stderr. */
  divertStdout?: boolean
}

export interface Exit {
  /** 128 and the signal's number, if one ended it. */
  status: number
  stderr: string
  /** Why it could not be started. */
  error?: SfaError
}

/** Runs a command once, with no shell. It is not given the signing key, so it cannot leak or use it. */
export async function runChild([file, ...args]: readonly string[], options: ChildOptions): Promise<Exit> {
  const {cwd, signal, onSpawn, stderr} = options
  const env = {...process.env, SFA_SIGNING_KEY: undefined}
  const child = spawn(file!, args, {
    cwd,
    env,
    stdio: ['inherit', options.divertStdout ? 2 : 'inherit', stderr ? 'pipe' : 'inherit'],
  })
  let tail = Buffer.alloc(0)
  child.stderr?.on('data', (bytes: Buffer) => {
    tail = Buffer.concat([tail, bytes]).subarray(-TAIL_BYTES)
    child.stderr!.pause()
    stderr!.write(bytes, () => child.stderr!.resume())
  })
  const closed = new Promise((resolve) => child.once('close', resolve))
  const stop = (): void => void child.kill('SIGTERM')
  if (onSpawn) onSpawn((name) => child.kill(name))
  else signal?.addEventListener('abort', stop)
  try {
    const [code, name] = (await once(child, 'exit')) as [number | null, NodeJS.Signals]
    // The wait starts again while our own stderr is the slow one, so that nothing the command wrote is cut off.
    for (let open = true; open; open &&= stderr?.writableLength !== 0) {
      open = await Promise.race([closed.then(() => false), setTimeout(DRAIN_MS, true, {ref: false})])
    }
    return {status: code ?? 128 + constants.signals[name], stderr: tail.toString()}
  } catch (cause) {
    const missing = hasCode(cause, 'ENOENT')
    const error = new SfaError(
      missing ? 'not-found' : 'io',
      `${file!} ${missing ? 'was not found' : 'could not be started'}`,
      {cause},
    )
    return {status: missing ? 127 : 126, stderr: '', error}
  } finally {
    signal?.removeEventListener('abort', stop)
    if (child.stderr?.readable && child.pid !== undefined) keepCopying(child.stderr)
    child.stderr?.destroy()
  }
}

/** A process that the command left running would die of a closed pipe, so `cat` takes over for as long as it lives. */
function keepCopying(pipe: Readable): void {
  spawn('cat', {stdio: [pipe, 2, 'ignore']})
    .on('error', () => undefined)
    .unref()
}

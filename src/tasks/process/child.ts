import type {ChildProcess} from 'node:child_process'
import {once} from 'node:events'
import {closeSync} from 'node:fs'
import {Socket} from 'node:net'
import type {Readable, Writable} from 'node:stream'
import {setImmediate, setTimeout} from 'node:timers/promises'
import {hasCode, SfaError} from '../../base/error.js'
import {unlessAborted} from '../../platform/control.js'
import {INHERITS_LOCKS} from '../../platform/system/file-system.js'
import {endingOf, signalChild, startCat, startProgram} from '../../platform/system/programs.js'
import {environmentWithout} from '../../platform/system/variables.js'
import {Descendants, type Mark, MARK, withMark} from './descendants.js'
import {openPipe, writeAll} from './pipe.js'
import {type Exit, REFUSED} from './report.js'

/** How long the streams are read after the command has ended. A process that it left running may never close them. */
const DRAIN_MS = 250

export interface ChildOptions {
  /** Default: the process's working directory. */
  cwd?: string
  /** Ends the command with SIGTERM. With `onSpawn`, passing signals on is left to the caller. */
  signal?: AbortSignal
  /** Called once the command has started, with a function that signals it. */
  onSpawn?: (kill: (signal: NodeJS.Signals) => boolean) => void
  /** Where a phase's stdout is copied as it comes, or replayed. Default: this process's stdout. */
  stdout?: Writable
  /** Where a phase's stderr is copied as it comes. Default: this process's stderr. */
  stderr?: Writable
  /** Send the command's stdout to this process's stderr. */
  divertStdout?: boolean
}

/** Reads one of the command's streams as it passes. */
export interface Tap {
  read: (bytes: Uint8Array) => unknown
  copy: Writable | undefined
  /** Called if `copy` fails, and the command's stream is then closed. Without this, the command goes on unaware. */
  onError?: (error: unknown) => void
  /** Called if the command has ended, and a process that it left running still holds the stream. */
  onLeftOpen?: () => void
}

/** Takes over the signalling of a command. */
export interface Supervision {
  /** Returns false if there is nothing left to signal. */
  kill: (signal: NodeJS.Signals) => boolean
  /** Called when the command's own process has ended. The run waits for it. */
  finish: () => Promise<void>
}

export interface Wiring {
  /** The command's environment. Default: this process's. */
  variables?: NodeJS.ProcessEnv
  /** The descriptor that the command gets as its stdin. Default: this process's. */
  stdin?: number
  taps: {stdout?: Tap; stderr?: Tap}
  /** Descriptors from 3 on, whose locks the command is to hold too. */
  inherited?: Array<number | 'ignore'>
  supervise?: (child: ChildProcess, descendants: Descendants) => Supervision
}

type RunChildOptions = Omit<ChildOptions, 'stdout' | 'stderr'> & Wiring

/**
 * Runs a command once, with no shell. It is given neither the signing key nor the claim, so it cannot leak or use them.
 * A stream without a tap is inherited, as are the descriptors in `inherited`.
 */
export const runChild = (command: readonly string[], options: RunChildOptions): Promise<Exit> =>
  options.supervise ? withMark((mark) => runMarked(command, options, mark)) : runMarked(command, options)

async function runMarked([file, ...args]: readonly string[], options: RunChildOptions, mark?: Mark): Promise<Exit> {
  const {cwd, signal, onSpawn, taps} = options
  const env = environmentWithout(/^SFA_(SIGNING_KEY|CLAIM)$/, options.variables)
  if (mark) env[MARK] = mark.value
  const inherited: Array<number | 'ignore' | undefined> = INHERITS_LOCKS ? [...(options.inherited ?? [])] : []
  // The mark keeps its number, which is none that the command inherits from elsewhere, or that a script picks.
  if (mark) inherited[mark.fd - 3] = mark.fd
  const outputs = await Promise.all([taps.stdout, taps.stderr].map(async (tap) => tap && openPipe()))
  const readers = outputs.map((pipe) => pipe && new Socket({fd: pipe.read, writable: false}))
  const tapped: Array<Tap & {pipe: Readable}> = []
  let child: ChildProcess | undefined
  let supervision: Supervision | undefined
  const kill = (name: NodeJS.Signals): boolean => supervision?.kill(name) ?? signalChild(child!, name)
  const stop = (): void => void kill('SIGTERM')
  try {
    try {
      if (signal?.aborted)
        return {status: REFUSED, error: new SfaError('interrupted', 'Interrupted before the command started')}
      child = startProgram(file!, args, {
        cwd,
        env,
        stdio: [
          options.stdin ?? 'inherit',
          taps.stdout ? (outputs[0]?.write ?? 'pipe') : options.divertStdout ? 2 : 'inherit',
          taps.stderr ? (outputs[1]?.write ?? 'pipe') : 'inherit',
          ...Array.from(inherited, (fd) => fd ?? 'ignore'),
        ],
      })
    } finally {
      for (const pipe of outputs) if (pipe) closeSync(pipe.write)
    }
    for (const [i, stream] of (['stdout', 'stderr'] as const).entries()) {
      const [pipe, tap] = [readers[i] ?? child[stream], taps[stream]]
      if (pipe && tap) tapped.push({...tap, pipe: pipe.on('data', passOn(pipe, tap))})
    }
    const closed = Promise.all(tapped.map(({pipe}) => new Promise((resolve) => pipe.once('close', resolve))))
    if (mark && child.pid !== undefined) supervision = options.supervise?.(child, new Descendants(child.pid, mark))
    if (onSpawn) onSpawn(kill)
    else signal?.addEventListener('abort', stop)
    await once(child, 'exit')
    await supervision?.finish()
    // The wait starts again while our own reader is the slow one, so that nothing the command wrote is cut off.
    // A reader that has stalled does not keep a signal from ending the run.
    const isBehind = (): boolean => !signal?.aborted && tapped.some(({copy}) => copy?.writableLength)
    for (let open = true, behind = true; open && behind; behind ||= isBehind()) {
      behind = isBehind()
      // After a stall, the timer fires before the pipes are read.
      const waited = setTimeout(DRAIN_MS, undefined, {ref: false}).then(() => setImmediate(true))
      open = await Promise.race([closed.then(() => false), waited])
    }
    // A pipe can close while its last bytes are being written, and that write may yet fail.
    await unlessAborted(Promise.all(tapped.map(async ({pipe}) => writing.get(pipe))), signal).catch(() => undefined)
    return endingOf(child)
  } catch (cause) {
    if (cause instanceof SfaError) return {status: REFUSED, error: cause}
    const missing = hasCode(cause, 'ENOENT')
    const message = `${file!} ${missing ? 'was not found' : 'could not be started'}`
    return {status: missing ? 127 : 126, error: new SfaError(missing ? 'not-found' : 'io', message, {cause})}
  } finally {
    signal?.removeEventListener('abort', stop)
    for (const {pipe, copy, onLeftOpen} of tapped) {
      if (!pipe.readable || child?.pid === undefined) continue
      keepCopying(pipe, copy)
      onLeftOpen?.()
    }
    for (const stream of [...readers, child?.stdout, child?.stderr]) stream?.destroy()
  }
}

/** The latest write of what came from each pipe. */
const writing = new WeakMap<Readable, Promise<unknown>>()

function passOn(pipe: Readable, {read, copy, onError}: Tap): (bytes: Uint8Array) => void {
  const failed = (error: unknown): void => {
    onError?.(error)
    if (onError) pipe.destroy()
  }
  return (bytes) => {
    read(bytes)
    if (!copy) return
    pipe.pause()
    const written = writeAll(copy, bytes).catch(failed)
    writing.set(
      pipe,
      written.then(() => pipe.resume()),
    )
  }
}

/** A process that the command left running would die of a closed pipe, so `cat` takes over for as long as it lives. */
function keepCopying(pipe: Readable, copy: (Writable & {fd?: number}) | undefined): void {
  startCat([pipe, copy ? (copy.fd ?? 2) : 'ignore', 'ignore'])
    .on('error', () => undefined)
    .unref()
}

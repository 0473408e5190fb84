// Starting and ending other programs.
import {type ChildProcess, spawn, spawnSync, type StdioOptions} from 'node:child_process'
import {statSync} from 'node:fs'
import {constants} from 'node:os'
import {win32} from 'node:path'
import {ifPossible, SfaError} from '../../base/error.js'
import {valueOf} from './variables.js'
import {IS_WINDOWS, windowsProgram} from './windows.js'

/** The kinds of file that Windows starts without being told with what. */
const PROGRAM = /\.(com|exe|bat|cmd)$/i
const BATCH_FILE = /\.(bat|cmd)$/i
const CRASH_SIGNALS = ['SIGBUS', 'SIGSEGV', 'SIGABRT', 'SIGILL', 'SIGFPE', 'SIGTRAP']
/** Windows ends a process that has crashed with a status from here up, and `abort` ends one with 3 or 134. */
const FIRST_EXCEPTION = 0xc000_0000
const ABORTS = [3, 134]
/** What a console sends to all of its processes at once. */
const CONSOLE_SIGNALS = ['SIGINT', 'SIGBREAK', 'SIGHUP']

/**
 * The files that a command's name may mean on Windows, in order. As in PowerShell, a bare name is not looked for in the
 * working directory, whose files may come from anyone.
 * @tested
 */
export function programCandidates(name: string, env: NodeJS.ProcessEnv, cwd = ''): string[] {
  const listed = (variable: string, usual: string): string[] =>
    (valueOf(env, variable, true) ?? usual).replaceAll('"', '').split(';').filter(Boolean)
  const extensions = listed('PATHEXT', '.COM;.EXE;.BAT;.CMD').filter((each) => PROGRAM.test(each))
  const files = PROGRAM.test(name) ? [name] : extensions.map((each) => name + each.toLowerCase())
  const directories = /[\\/:]/.test(name) ? [''] : listed('PATH', process.env.PATH ?? '')
  return directories.flatMap((directory) => files.map((file) => win32.resolve(cwd, directory, file)))
}

/** What to give Node's `spawn` for a program's name. On Windows, it throws ENOENT if there is no such program. */
export function findProgram(name: string, env = process.env, cwd?: string): string {
  if (!IS_WINDOWS) return name
  const found = programCandidates(name, env, cwd).find((path) => ifPossible(() => statSync(path).isFile()))
  if (found === undefined) throw Object.assign(new Error(`spawn ${name} ENOENT`), {code: 'ENOENT', syscall: 'spawn'})
  return found
}

/**
 * The arguments with which cmd.exe runs a batch file and takes none of its arguments for syntax.
 * @tested
 */
export function batchArguments(file: string, args: readonly string[]): string[] {
  if (args.some((text) => /[\r\n]/.test(text)))
    throw new SfaError('usage', `${file} is a batch file, and cannot be given an argument with a line break`)
  // Batch files compare their arguments with bare words, so a harmless one gets no quotes.
  const quote = (text: string): string =>
    /^[\w#$*+./:?@\\-]+$/.test(text)
      ? text
      : // A doubled quote leaves cmd.exe inside quotes. A program that gets the argument halves the backslashes before one.
        `"${text.replace(/(\\*)("|$)/g, '$1$1$2$2')}"`
  // Variables are expanded even in quotes. An empty part of %cd% after each percent sign keeps it from starting a name.
  const line = [`"${file}"`, ...args.map(quote)].join(' ').replaceAll('%', '%%cd:~,%')
  return ['/d', '/e:on', '/v:off', '/s', '/c', `"${line}"`]
}

/** Starts a program with these very arguments. On Windows, that may be a batch file, as `npm` is. */
export function startProgram(
  name: string,
  args: readonly string[],
  {cwd, env, stdio}: {cwd?: string; env: NodeJS.ProcessEnv; stdio: StdioOptions},
): ChildProcess {
  const file = findProgram(name, env, cwd)
  if (!IS_WINDOWS || !BATCH_FILE.test(file)) return spawn(file, args, {cwd, env, stdio})
  return spawn(windowsProgram('cmd.exe'), batchArguments(file, args), {cwd, env, stdio, windowsVerbatimArguments: true})
}

/** Starts a process that copies its stdin to its stdout, and may outlive this one. */
export const startCat = (stdio: StdioOptions): ChildProcess =>
  IS_WINDOWS
    ? spawn(process.execPath, ['-e', 'process.stdin.pipe(process.stdout)'], {stdio, env: {}, detached: true})
    : spawn('cat', {stdio})

/** Has the desktop open an address. The browser may outlive this process. */
export function openInBrowser(url: string, onFailure: () => void): void {
  const opener = process.platform === 'darwin' ? ['open'] : ['xdg-open']
  const [program, ...args] = IS_WINDOWS ? [windowsProgram('rundll32.exe'), 'url.dll,FileProtocolHandler'] : opener
  const child = spawn(program!, [...args, url], {stdio: 'ignore', detached: true, windowsHide: true})
  child
    .on('error', onFailure)
    .on('exit', (status) => status !== 0 && onFailure())
    .unref()
}

/** Ends a process and all that it has started. Except on Windows, it must have been started `detached`. */
export function killTree(pid: number): void {
  if (IS_WINDOWS) spawnSync(windowsProgram('taskkill.exe'), ['/pid', String(pid), '/t', '/f'], {windowsHide: true})
  else process.kill(-pid, 'SIGKILL')
}

/** The last signal that each child was to get on Windows. */
const lastSignals = new WeakMap<ChildProcess, NodeJS.Signals>()

/**
 * Passes a signal on to a child, and returns false if that has ended. Windows can only kill. There, the first Ctrl-C is
 * left to the child, which has it from the console too, and anything else ends the child with all that it has started.
 */
export function signalChild(child: ChildProcess, signal: NodeJS.Signals): boolean {
  if (!IS_WINDOWS) return child.kill(signal)
  if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return false
  if (lastSignals.has(child) || !CONSOLE_SIGNALS.includes(signal)) {
    killTree(child.pid)
    child.kill()
  }
  lastSignals.set(child, signal)
  return true
}

/** The status of a child that has ended, as a shell gives it, and whether the child was cut short. */
export function endingOf(child: ChildProcess): {status: number; signalled: boolean} {
  const {exitCode, signalCode} = child
  const signal = exitCode === 0 ? null : (lastSignals.get(child) ?? signalCode)
  if (signal) return {status: 128 + constants.signals[signal], signalled: true}
  return {status: exitCode!, signalled: exitCode! >= FIRST_EXCEPTION}
}

/** Whether a Node process that ended in this way has crashed. */
export const hasCrashed = (status: number | null, signal: string | null): boolean =>
  IS_WINDOWS ? (status ?? 0) >= FIRST_EXCEPTION || ABORTS.includes(status ?? 0) : CRASH_SIGNALS.includes(signal ?? '')

/** Refuses a feature that needs a Unix shell or Unix signals. */
export function refuseOnWindows(feature: string, hint: string): void {
  if (IS_WINDOWS) throw new SfaError('usage', `${feature} does not work on Windows`, {hint})
}

import {spawn} from 'node:child_process'
import {once} from 'node:events'
import {createRequire} from 'node:module'
import {text} from 'node:stream/consumers'
import {type ErrorCode, ifPossible, SfaError} from '../base/error.js'
import type {Control} from '../platform/control.js'
import type {Repository} from '../repository/repository.js'

/**
 * Runs a command of the CLI on a store, and returns its JSON. It is for work on the whole store, whose time and memory a
 * server cannot spare. `words` come after the flags, and so are never taken for one.
 */
export async function runOnStore<Result>(
  store: Repository,
  command: readonly string[],
  control: Control,
  words: readonly string[] = [],
): Promise<Result> {
  const [program, [, packs]] = [createRequire(import.meta.url).resolve('#cli'), store.privatePaths]
  const env = {...process.env, SFA_STORE: store.location, SFA_ARTIFACT_DIR: packs === store.location ? '' : packs}
  const args = [program, ...command, '--local', '--json', ...(words.length > 0 ? ['--', ...words] : [])]
  const child = spawn(process.execPath, args, {env, stdio: ['ignore', 'pipe', 'pipe'], windowsHide: true})
  const stop = (): boolean => child.kill()
  control.signal?.addEventListener('abort', stop)
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]).finally(
    () => control.signal?.removeEventListener('abort', stop),
  )
  for (const [, warning] of stderr.matchAll(/^warning: (.*)/gm)) control.onWarning?.(warning!)
  const reply = ifPossible(
    () => JSON.parse(stdout) as {error?: {code: ErrorCode; message: string; hint: string | null}},
  )
  if (child.exitCode === 0 && reply) return reply as Result
  const {
    code = 'internal',
    message = `sfa ${command[0]!} ended with ${child.signalCode ?? child.exitCode!}`,
    hint,
  } = reply?.error ?? {}
  throw new SfaError(code, message, {hint: hint ?? undefined})
}

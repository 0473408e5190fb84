import {Errors} from '@oclif/core'
import {type ErrorCode, SfaError, toSfaError} from '../format/error.js'
import {interruption} from './interrupt.js'
import {ClosedPipe, printJson, printNotes} from './output.js'

const CLOSED_PIPE = 141

const EXIT_STATUS: Record<ErrorCode, number> = {
  io: 1,
  'no-space': 1,
  'source-changed': 1,
  internal: 1,
  usage: 2,
  'not-found': 3,
  'nothing-matched': 3,
  'destination-exists': 4,
  conflict: 4,
  pinned: 4,
  corrupt: 5,
  'unsupported-format': 5,
  'artifact-budget-exceeded': 7,
  'limit-exceeded': 7,
  'unsafe-path': 7,
  interrupted: 130,
}

/** A command that ran to its end and found something wrong. Its JSON document holds both the result and the error. */
export class FailedCheck extends Error {
  readonly result: object

  constructor(cause: SfaError, result: object) {
    super(cause.message, {cause})
    this.result = result
  }
}

/** Prints a failure as the command line asked, and returns the exit status. */
export async function reportFailure(thrown: unknown, argv: readonly string[]): Promise<number> {
  const cause = thrown instanceof FailedCheck ? thrown.cause : thrown
  if (cause instanceof ClosedPipe || (cause instanceof SfaError && cause.cause instanceof ClosedPipe))
    return CLOSED_PIPE
  const {
    code,
    message,
    hint = null,
    details,
  } = cause instanceof Errors.CLIError ? usageError(cause, argv) : toSfaError(cause)

  const end = argv.indexOf('--')
  if (argv.slice(0, end < 0 ? undefined : end).includes('--json')) {
    const result = thrown instanceof FailedCheck ? thrown.result : {}
    await printJson({...result, error: {code, message, hint, details}}).catch(() =>
      printNotes(`error (${code}): ${message}`),
    )
  } else {
    await printNotes(`error (${code}): ${message}`, ...(hint ? [`hint: ${hint}`] : []))
  }
  return code === 'interrupted' && interruption.aborted ? (interruption.reason as number) : EXIT_STATUS[code]
}

function usageError({message}: Error, argv: readonly string[]): SfaError {
  const lines = message.split('\n').map((line) => line.trim().replace(/\s+/g, ' '))
  const text = lines.filter((line) => line !== '' && !line.startsWith('See more help')).join(' ')
  if (!/^command .* not found/is.test(text))
    return new SfaError('usage', text, {hint: 'Add --help to see how to use this command.'})
  const [first = '', second = ''] = argv
  if (first.startsWith('-')) return new SfaError('usage', `Flags go after the command, as in \`sfa list ${first}\``)
  const command = first === 'retention' ? `${first} ${second}` : first
  return new SfaError('usage', `There is no command "${command}"`, {hint: '`sfa --help` lists the commands.'})
}

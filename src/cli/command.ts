import {Command, Flags} from '@oclif/core'
import {unlessAborted} from '../repository/control.js'
import {type Control, openStore, type Repository, type SfaError} from '../index.js'
import {FailedCheck} from './failure.js'
import {type Options, toOptions} from './flags.js'
import {catchSignals, interruption} from './interrupt.js'
import {printJson, printLines, printNotes, writeOut} from './output.js'
import {ProgressDisplay} from './progress.js'

const helpGroup = 'GLOBAL'

export interface GlobalFlags {
  store?: string
  json?: boolean
}

/** What every command shares: opening the repository, progress, signals, and printing as text or JSON. */
export abstract class SfaCommand extends Command {
  static override baseFlags = {
    store: Flags.string({
      helpGroup,
      helpValue: 'DIR',
      summary: 'The store (default: SFA_STORE, else in your data directory).',
    }),
    json: Flags.boolean({helpGroup, summary: 'Print the result, or the error, as one JSON document.'}),
  }

  /** Runs `operation` with the flags as its options. */
  protected async perform<Parsed extends GlobalFlags, Result>(
    flags: Parsed,
    operation: (repository: Repository, options: Options<Parsed> & Control) => Promise<Result>,
  ): Promise<Result> {
    catchSignals()
    const display = new ProgressDisplay()
    const onWarning = (message: string): void => {
      display.clear()
      void printNotes(`warning: ${message}`)
    }
    const repository = await openStore({path: flags.store})
    try {
      return await operation(repository, {
        ...toOptions(flags),
        signal: interruption,
        onProgress: display.update,
        onWarning,
      })
    } finally {
      display.clear()
      await repository.close()
    }
  }

  protected report(flags: GlobalFlags, result: object, lines: () => Iterable<string>): Promise<void> {
    return flags.json ? printJson(result) : printLines(lines())
  }

  /** Reports a result that is itself bad news, and fails with `error`. */
  protected async reportDamage(flags: GlobalFlags, result: object, lines: string[], error: SfaError): Promise<never> {
    if (!flags.json) await printLines(lines)
    throw new FailedCheck(error, result)
  }

  /** Writes artifact bytes to stdout. A reader that has stalled does not keep a signal from ending the command. */
  protected readonly emit = (bytes: Uint8Array): Promise<void> => unlessAborted(writeOut(bytes), interruption)

  /** Failures are reported in one place, for parsing as for everything else. */
  protected override catch(error: Error): Promise<never> {
    return Promise.reject(error)
  }
}

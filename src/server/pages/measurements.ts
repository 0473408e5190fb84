import {stats, type Stats} from '../../artifacts/health/stats.js'
import {runOnStore} from '../../artifacts/in-child.js'
import {gc, type GcResult} from '../../artifacts/retention/gc.js'
import {type SfaError, toSfaError} from '../../base/error.js'
import {literalGlob} from '../../base/glob.js'
import type {Repository} from '../../repository/repository.js'

/** A result this old is measured again when somebody looks at it. */
const FRESH_MS = 10 * 60_000
const REMEMBERED = 32
/** How many names and removals a result keeps. */
const MOST_ROWS = 50

/** The space that the names under one prefix take. */
export interface Measurement {
  at: string
  stats: Stats
  /** How many names and groups there are, of which `stats` has the largest. */
  groups: number
  /** Only for the whole repository: what gc would do, with the first of its removals. */
  gc?: Pick<GcResult, 'removed' | 'freedBytes'> & {versions: number; tasks: number}
}

interface Progress {
  result?: Measurement
  error?: SfaError
  isRunning: boolean
  endedAt: number
}

/** Measures in the background, one prefix at a time, since that reads every tree. A store is measured by a child process. */
export class Measurements {
  readonly maxSize: number | undefined
  readonly #repository: Repository
  readonly #signal: AbortSignal
  readonly #byPrefix = new Map<string, Progress>()
  #queue = Promise.resolve()

  constructor(repository: Repository, {maxSize, signal}: {maxSize?: number; signal: AbortSignal}) {
    this.maxSize = maxSize
    this.#repository = repository
    this.#signal = signal
  }

  /** What is known of a prefix. Unless that is fresh, or with `again`, this starts to measure it. */
  of(prefix: string, {again = false} = {}): Readonly<Progress> {
    const progress = this.#byPrefix.get(prefix) ?? {isRunning: false, endedAt: 0}
    this.#byPrefix.delete(prefix)
    if (this.#byPrefix.set(prefix, progress).size > REMEMBERED)
      this.#byPrefix.delete(this.#byPrefix.keys().next().value!)
    if (progress.isRunning || (!again && Date.now() - progress.endedAt < FRESH_MS)) return progress
    progress.isRunning = true
    this.#queue = this.#queue.then(async () => {
      if (this.#signal.aborted || this.#byPrefix.get(prefix) !== progress) return
      const outcome = await this.#measure(prefix).then(
        (result) => ({result, error: undefined}),
        (error: unknown) => ({result: undefined, error: toSfaError(error)}),
      )
      Object.assign(progress, outcome, {isRunning: false, endedAt: Date.now()})
    })
    return progress
  }

  settled(): Promise<void> {
    return this.#queue
  }

  async #measure(prefix: string): Promise<Measurement> {
    const [repository, control, {maxSize}] = [this.#repository.withSignal(this.#signal), {signal: this.#signal}, this]
    const at = new Date().toISOString()
    const [glob, depth] =
      prefix === '' ? [undefined, 1] : [`${literalGlob(prefix)}/*{,/**}`, prefix.split('/').length + 1]
    const all = await (repository.local
      ? runOnStore<Stats>(repository, ['stats', '--depth', String(depth)], control, glob === undefined ? [] : [glob])
      : stats(repository, {signal: this.#signal, glob, depth}))
    const measured = {
      at,
      stats: {...all, usage: all.usage?.slice(0, MOST_ROWS) ?? null},
      groups: all.usage?.length ?? 0,
    }
    if (prefix !== '') return measured
    const {
      removed,
      removedTasks = [],
      freedBytes,
    } = await (repository.local
      ? runOnStore<GcResult>(
          repository,
          ['gc', '--dry-run', ...(maxSize === undefined ? [] : ['--max-size', String(maxSize)])],
          control,
        )
      : gc(repository, {signal: this.#signal, dryRun: true}))
    return {
      ...measured,
      gc: {removed: removed.slice(0, MOST_ROWS), freedBytes, versions: removed.length, tasks: removedTasks.length},
    }
  }
}

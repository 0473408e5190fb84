// A pool of threads that hash, compress, read and write files.
import {createRequire} from 'node:module'
import {availableParallelism} from 'node:os'
import {setImmediate} from 'node:timers/promises'
import {Worker} from 'node:worker_threads'
import {flagOf} from '../../base/advice.js'
import {SfaError} from '../../base/error.js'
import {requireCount} from '../../base/units.js'
import type {ObjectId} from '../../format/id.js'
import type {RawPath} from '../../format/objects/tree.js'
import {threadsThatFit} from '../../platform/address-space.js'
import type {FrameEncoder} from '../../repository/objects.js'
import {type JobName, type JobReply, type JobRequest, type Run, runJob} from './jobs.js'

/** A thread takes about as long to start as this much takes to compress. */
const BYTES_PER_THREAD = 4 * 1024 * 1024
/** Opening, reading and closing a file costs about as much as this many of its bytes. */
const BYTES_PER_FILE = 4096
/** The calling thread hands out all the work, and cannot keep more than this busy. */
const MAX_THREADS = 16
/** The jobs that a started thread is given at a time: enough to last while the calling thread runs one itself. */
const JOBS_AHEAD = 3
/** A small young generation has buffers collected promptly, which is what bounds a thread's memory. */
const YOUNG_GENERATION_MB = 6

export interface ThreadOptions {
  /** How many threads may hash and compress. The calling one counts, so with 1 none is started. Default: one for each core. */
  threads?: number
}

/** The SHA-256 of a stream, computed on one thread while others do the rest. */
export interface Digest {
  update(sharedBytes: Uint8Array): Promise<void>
  /** Resolves to whether that part of the file holds one of the signing keys with these seeds. */
  updateFromFile(path: RawPath, start: number, end: number, seeds?: readonly string[]): Promise<boolean>
  finish(): Promise<ObjectId>
}

/** Numbers the jobs and the digests. */
let serials = 0

/** Runs jobs in the order that it is given them. */
interface Runner {
  /** How many digests it is computing. */
  digests: number
  run(name: JobName, ...input: unknown[]): Promise<unknown>
}

/** A thread that the pool has started. */
class Thread implements Runner {
  digests = 0
  readonly #worker: Worker
  readonly #waiting = new Map<number, {resolve: (output: unknown) => void; reject: (error: Error) => void}>()
  #failure: Error | undefined
  #isStarting = true

  constructor() {
    this.#worker = new Worker(createRequire(import.meta.url).resolve('#thread'), {
      execArgv: [],
      resourceLimits: {maxYoungGenerationSizeMb: YOUNG_GENERATION_MB},
    })
    this.#worker.on('message', ({serial, output, error}: JobReply) => {
      const waiter = this.#waiting.get(serial)
      this.#waiting.delete(serial)
      if (error) waiter?.reject(new SfaError(error.code, error.message, error))
      else waiter?.resolve(output)
    })
    this.#worker.on('error', (error) => this.#fail(error))
    this.#worker.on('exit', () => this.#fail(new SfaError('internal', 'A thread ended before its work did')))
    // Node's `online` comes before the thread has loaded its program, which takes as long again.
    const started = (): void => void (this.#isStarting = false)
    this.run('ready').then(started, started)
  }

  /** How many jobs it has. One that is still starting counts as busy. */
  get load(): number {
    return this.#isStarting ? JOBS_AHEAD : this.#waiting.size
  }

  run(name: JobName, ...input: unknown[]): Promise<unknown> {
    if (this.#failure) return Promise.reject(this.#failure)
    const serial = serials++
    this.#worker.postMessage({serial, name, input} satisfies JobRequest)
    return new Promise((resolve, reject) => this.#waiting.set(serial, {resolve, reject}))
  }

  async stop(): Promise<void> {
    await this.#worker.terminate()
  }

  #fail(error: Error): void {
    this.#failure ??= error
    for (const {reject} of this.#waiting.values()) reject(error)
    this.#waiting.clear()
  }
}

/** The calling thread. It runs one job in each turn of the event loop, and so hears from the others in between. */
class CallingThread implements Runner {
  digests = 0
  #last: Promise<unknown> = Promise.resolve()

  run(name: JobName, ...input: unknown[]): Promise<unknown> {
    return this.inTurn(() => runJob(name, ...input))
  }

  inTurn<T>(work: () => Promise<T> | T): Promise<T> {
    const result = this.#last.then(() => setImmediate()).then(work)
    this.#last = result.catch(() => undefined)
    return result
  }
}

/**
 * Runs jobs on the calling thread, and starts others once enough work is expected to pay for them. The calling thread
 * then takes the jobs that they have no room for.
 */
export class ThreadPool implements FrameEncoder {
  readonly #limit: number
  readonly #caller = new CallingThread()
  readonly #threads: Thread[] = []
  /** The jobs that no thread has yet, oldest first. */
  readonly #queue: Array<(run: Runner['run']) => Promise<void>> = []
  #expected = 0

  constructor({threads}: ThreadOptions) {
    requireCount(flagOf('threads'), threads, 1)
    this.#limit = Math.min(threads ?? availableParallelism(), MAX_THREADS, threadsThatFit())
  }

  /** How many jobs to keep under way, so that no thread waits for the calling one. */
  get depth(): number {
    return this.#threads.length > 0 ? JOBS_AHEAD * (this.#threads.length + 1) : 0
  }

  /** Announces a file that will be worked on, and starts threads if the work now pays for them. */
  expect(bytes: number): void {
    this.#expected += bytes + BYTES_PER_FILE
    const wanted = Math.min(this.#limit, Math.floor(this.#expected / BYTES_PER_THREAD))
    while (this.#threads.length + 1 < wanted) this.#threads.push(new Thread())
  }

  /** Announces large files that will only be hashed, each of which is work for one thread and no more. */
  expectDigests(count: number): void {
    this.expect(count * BYTES_PER_THREAD)
  }

  readonly run = ((name: JobName, ...input: unknown[]) => {
    if (this.#threads.length === 0) return runJob(name, ...input)
    return new Promise<unknown>((resolve, reject) => {
      this.#queue.push((run) => run(name, ...input).then(resolve, reject))
      this.#handOut()
      if (this.#queue.length > 0) void this.#caller.inTurn(() => this.#queue.shift()?.(runJob))
    })
  }) as Run

  encode(frame: Uint8Array, compress: boolean): Promise<number> {
    return this.run('encodeFrame', frame, compress)
  }

  /** A digest stays on one thread: the one with the fewest, and of those the calling one last. */
  digest(): Digest {
    const runner = [...this.#threads, this.#caller].reduce((a, b) => (b.digests < a.digests ? b : a))
    const run = ((name: JobName, ...input: unknown[]) => runner.run(name, ...input).finally(this.#handOut)) as Run
    const key = serials++
    runner.digests++
    return {
      update: (bytes) => run('digestBytes', key, bytes),
      updateFromFile: (path, start, end, seeds = []) => run('digestFile', key, path, start, end, seeds),
      finish() {
        runner.digests--
        return run('finishDigest', key)
      },
    }
  }

  /** Once this resolves, no job is running. */
  async close(): Promise<void> {
    const stopped = this.#threads.splice(0).map((thread) => thread.stop())
    await Promise.all([...stopped, this.#caller.inTurn(() => undefined)])
  }

  /** Gives the queued jobs to the started threads that have room for them. */
  readonly #handOut = (): void => {
    while (this.#queue.length > 0 && this.#threads.length > 0) {
      const idlest = this.#threads.reduce((a, b) => (b.load < a.load ? b : a))
      if (idlest.load >= JOBS_AHEAD) return
      void this.#queue.shift()!(idlest.run.bind(idlest)).then(this.#handOut)
    }
  }
}

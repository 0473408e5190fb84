import {chunkSizes} from '../../compute/chunking.js'
import {sha256} from '../../compute/hash.js'
import {MAX_CHUNK} from '../../format/objects/chunker.js'
import type {RawPath} from '../../format/objects/tree.js'
import {type Control, Meter} from '../../platform/control.js'
import {hasErrno, readFully, withFile} from '../../platform/disk.js'
import {joinRaw, onDisk} from '../../platform/paths.js'
import {Pipeline} from '../../platform/pipeline.js'
import {statSync} from '../../platform/system/stat.js'
import type {ObjectSink} from '../../repository/objects.js'
import {isCredential} from '../credentials/detect.js'
import {isGitObjectFile} from '../credentials/git-objects.js'
import {totalsOf} from '../entry.js'
import type {Scanned} from '../scan.js'
import {isSameStamp, stampOf} from '../stamp.js'
import type {ThreadPool} from '../threads/pool.js'
import {READ_FLAGS, VANISHED} from '../threads/read-jobs.js'

/** How much of a file's end is chunked: some twenty chunks. From any start, the boundaries agree after a few. */
const TAIL_BYTES = 4 * MAX_CHUNK
/** Below this, looking at both ends costs much of what it can save. */
const MIN_BYTES = 8 * TAIL_BYTES
/** A few milliseconds of hashing, after which progress is reported and a signal heeded. */
const STEP_BYTES = 16 * 1024 * 1024

type Options = Control & {sink: ObjectSink; threads: ThreadPool; signingSeeds: readonly string[]}

/** Whether `identifyStored` looks at a file. It announces such a file to the threads itself, once it knows the work. */
export const mayBeIdentified = ({size}: Scanned): boolean => size >= MIN_BYTES

/**
 * Gives their ids to the large files that are probably stored already, as in a fresh checkout: those whose first and
 * last chunks are. Hashing a file is under half the work of chunking it. The caller must ask whether the sink has the id.
 * A file that holds a secret gets no id here, so that it is read and withheld in the usual way.
 */
export async function identifyStored(root: RawPath, files: readonly Scanned[], options: Options): Promise<void> {
  const {sink, threads, signingSeeds} = options
  const likely: Scanned[] = []
  for (const file of files.filter(mayBeIdentified)) {
    const path = joinRaw(root, file.path)
    // Hashing finds a key in the plain bytes only, and not inside Git's objects.
    const canSearch = signingSeeds.length === 0 || !isGitObjectFile(path)
    if (canSearch && (await endsAreStored(path, file.size, sink).catch(unlessVanished))) likely.push(file)
    else threads.expect(file.size)
  }
  if (likely.length === 0) return
  threads.expectDigests(likely.length)

  const meter = new Meter(options, 'hashing', 'bytes', totalsOf(likely).bytes)
  const hashing = new Pipeline(() => threads.depth)
  try {
    for (const file of likely)
      await hashing.add(identify(joinRaw(root, file.path), file, meter, options).catch(unlessVanished))
    await hashing.drain()
  } finally {
    await hashing.settle()
  }
}

async function endsAreStored(path: RawPath, size: number, sink: ObjectSink): Promise<boolean> {
  const read = (length: number, position: number): Uint8Array =>
    withFile(onDisk(path), READ_FLAGS, (fd) => readFully(fd, new Uint8Array(length), position))
  const isStored = async (chunk: Uint8Array): Promise<boolean> => (await sink.missing([sha256(chunk)])).size === 0
  const head = read(MAX_CHUNK, 0)
  if (isCredential(path, head)) return false
  if (!(await isStored(head.subarray(0, chunkSizes(head, true)[0])))) return false
  const tail = read(TAIL_BYTES, size - TAIL_BYTES)
  return isStored(tail.subarray(-(chunkSizes(tail, true).at(-1) ?? 0)))
}

async function identify(path: RawPath, file: Scanned, meter: Meter, {threads, signingSeeds}: Options): Promise<void> {
  const digest = threads.digest()
  const steps = new Pipeline(() => 1)
  const keyFound: boolean[] = []
  for (let start = 0; start < file.size; start += STEP_BYTES) {
    const end = Math.min(start + STEP_BYTES, file.size)
    await steps.add(digest.updateFromFile(path, start, end, signingSeeds), (found) => {
      keyFound.push(found)
      return meter.advance(end - start)
    })
  }
  await steps.drain()
  const id = await digest.finish()
  if (!keyFound.includes(true) && isSameStamp(stampOf(statSync(onDisk(path))), file)) file.id = id
}

/** Ignores a file that was removed or replaced. Capture reads it next, and deals with the change. */
function unlessVanished(error: unknown): undefined {
  if (!hasErrno(error, ...VANISHED)) throw error
}

import {open} from 'node:fs/promises'
import {ADVICE} from '../../base/advice.js'
import {hasCode, SfaError, toSfaError} from '../../base/error.js'
import {isRegular, type RawPath} from '../../format/objects/tree.js'
import {hashObject, writeObjects} from '../../objects/write-objects.js'
import {type Control, Meter} from '../../platform/control.js'
import {fillFrom, hasErrno, ifPresent} from '../../platform/disk.js'
import {joinRaw, onDisk, toText} from '../../platform/paths.js'
import {batches} from '../../platform/pipeline.js'
import {readLinkBytes} from '../../platform/system/links.js'
import {fstatSync, lstatSync, statSync} from '../../platform/system/stat.js'
import type {ObjectSink} from '../../repository/objects.js'
import {blockwiseSecrecy, forbids, type Secrecy, withheldError, type Withholding} from '../credentials/withheld.js'
import {totalsOf} from '../entry.js'
import type {Limits} from '../limits.js'
import {fieldsOf, type Scanned} from '../scan.js'
import {isSameStamp, outlastTicks, type StampedFile, stampOf} from '../stamp.js'
import type {ThreadPool} from '../threads/pool.js'
import {READ_FLAGS, VANISHED} from '../threads/read-jobs.js'
import {withExactTime} from '../times.js'
import {identifyStored} from './identify-stored.js'
import {BLOCK_BYTES, groupForJobs, Intake} from './intake.js'

/** How often a file that keeps changing is read before the push fails. */
const MAX_READS = 3
const LOOKUPS_PER_BATCH = 4096

export interface CaptureOptions extends Control, Withholding {
  sink: ObjectSink
  threads: ThreadPool
  limits: Limits
  followSymlinks?: boolean
}

interface Captured {
  /** When reading began, for the stat cache. */
  readAt: number
  filesRead: number
  /** The files found to hold a secret. Those that may not be stored have no id. */
  secrets: Map<Scanned, Secrecy>
}

/** What the reads of one capture share. */
interface Reading extends Pick<Captured, 'secrets'> {
  root: RawPath
  intake: Intake
  withholding: Withholding
}

/**
 * Stores the content of the scanned files and links under `root`, and fills in their ids. An id that is already there
 * came from the stat cache, and counts only if the sink has that object whole.
 */
export async function capture(root: RawPath, entries: readonly Scanned[], options: CaptureOptions): Promise<Captured> {
  const files = entries.filter(({type}) => isRegular(type))
  let unread = await forgetMissingIds(files, options)
  const filesRead = unread.length
  await outlastTicks(unread)
  const readAt = Date.now()
  await identifyStored(root, unread, options)
  unread = await forgetMissingIds(unread, options)
  const meter = new Meter(options, 'storing', 'bytes', totalsOf(unread).bytes)
  const intake = new Intake(options.sink, options.threads, meter)

  const secrets = new Map<Scanned, Secrecy>()
  for (let read = 1; unread.length > 0; read++) {
    await readAll(unread, {root, intake, withholding: options, secrets})
    unread = unread.filter((file) => file.id === '' && !forbids(secrets.get(file), options))
    for (const file of unread) {
      if (read === MAX_READS) throw sourceChanged(root, file)
      restat(root, file, options)
    }
    await outlastTicks(unread)
  }
  await captureLinks(root, entries, options.sink)
  return {readAt, filesRead, secrets}
}

/** Clears the ids whose objects the sink lacks. Returns the files that are left without an id, and so must be read. */
async function forgetMissingIds(files: readonly Scanned[], options: CaptureOptions): Promise<Scanned[]> {
  const unread: Scanned[] = []
  let meter: Meter | undefined
  for (const batch of batches(files, LOOKUPS_PER_BATCH)) {
    const ids = batch.map(({id}) => id)
    const known = ids.filter((id) => id !== '')
    if (known.length > 0) meter ??= new Meter(options, 'comparing', 'items', files.length)
    const missing = known.length > 0 ? await options.sink.missing(known) : undefined
    batch.forEach((file, i) => {
      const isMissing = missing?.has(ids[i]!)
      if (isMissing || ids[i] === '') unread.push(file)
      if (!isMissing) return
      file.id = ''
      options.threads.expect(file.size)
    })
    await meter?.advance(batch.length)
  }
  return unread
}

async function readAll(files: readonly Scanned[], reading: Reading): Promise<void> {
  const {root, intake, withholding, secrets} = reading
  const stamped = ({path, size, mtime, ctime, ino}: Scanned): StampedFile => ({
    path: joinRaw(root, path),
    size,
    mtime,
    ctime,
    ino,
  })
  for (const group of groupForJobs(files)) {
    const [first] = group as [Scanned]
    if (first.size >= BLOCK_BYTES) {
      await streamFile(first, reading)
      continue
    }
    await intake.addFiles(group.map(stamped), withholding, (i, link, secrecy) => {
      group[i]!.id = link?.id ?? ''
      if (secrecy) secrets.set(group[i]!, secrecy)
    })
  }
  await intake.drain()
}

/** Stores a large file. Its id stays empty if it has changed or may not be stored, which is checked for each block. */
async function streamFile(file: Scanned, {root, intake, withholding, secrets}: Reading): Promise<void> {
  const path = joinRaw(root, file.path)
  const failed = (error: unknown): never => {
    throw hasErrno(error, ...VANISHED) ? sourceChanged(root, file) : toSfaError(error, toText(path))
  }
  // A file that is gone or replaced is looked at again, like any other that has changed.
  const handle = await open(onDisk(path), READ_FLAGS).catch((error: unknown) =>
    hasErrno(error, ...VANISHED) ? undefined : failed(error),
  )
  if (!handle) return
  const classify = blockwiseSecrecy(path, withholding.signingSeeds)
  let position = 0
  const fill = async (buffer: Uint8Array): Promise<number> => {
    const wanted = Math.min(buffer.length, file.size - position)
    const filled = (await fillFrom(handle, buffer.subarray(0, wanted), position).catch(failed)).length
    if (filled < wanted || !isSameStamp(stampOf(fstatSync(handle.fd)), file)) throw sourceChanged(root, file)
    const secrecy = classify(buffer.subarray(0, filled))
    if (secrecy) secrets.set(file, secrecy)
    if (forbids(secrecy, withholding)) throw withheldError(toText(path), toText(file.path), secrecy)
    position += filled
    return filled
  }
  try {
    await intake.addStream(fill, ({id}) => (file.id = id))
  } catch (error) {
    if (!hasCode(error, 'source-changed') && !forbids(secrets.get(file), withholding)) throw error
  } finally {
    await handle.close()
  }
}

function restat(root: RawPath, file: Scanned, {followSymlinks, limits}: CaptureOptions): void {
  const path = onDisk(joinRaw(root, file.path))
  const stats = ifPresent(() => withExactTime((followSymlinks ? statSync : lstatSync)(path, {bigint: true})))
  if (!stats?.isFile()) throw sourceChanged(root, file)
  limits.checkFile(file.path, stats.size)
  Object.assign(file, fieldsOf(stats))
}

async function captureLinks(root: RawPath, entries: readonly Scanned[], sink: ObjectSink): Promise<void> {
  const links = entries.filter(({type}) => type === 'symlink')
  const targets = links.map((link) => {
    try {
      const target = hashObject(readLinkBytes(onDisk(joinRaw(root, link.path))))
      Object.assign(link, {id: target.id, size: target.size})
      return target
    } catch (error) {
      throw hasErrno(error, 'EINVAL', ...VANISHED) ? sourceChanged(root, link) : error
    }
  })
  await writeObjects(sink, targets, 'structure')
}

function sourceChanged(root: RawPath, {path}: Scanned): SfaError {
  const absolute = toText(joinRaw(root, path))
  return new SfaError('source-changed', `${absolute} changed while it was being read`, {
    details: {path: absolute},
    hint: ADVICE.changingInput,
  })
}

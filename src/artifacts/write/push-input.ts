// Reads what a push is given, in two steps: a scan that writes nothing, and then the capture of the content.
import {existsSync, statSync} from 'node:fs'
import {SfaError, toSfaError} from '../../base/error.js'
import {literalGlob} from '../../base/glob.js'
import {capture, type CaptureOptions} from '../../files/capture/capture.js'
import {captureStream} from '../../files/capture/capture-stream.js'
import {mayBeIdentified} from '../../files/capture/identify-stored.js'
import {StatCache} from '../../files/capture/stat-cache.js'
import {type PrivatePaths} from '../../files/credentials/private-paths.js'
import {isWithheld, withheldError} from '../../files/credentials/withheld.js'
import {type Entry, totalsOf} from '../../files/entry.js'
import {type Limits} from '../../files/limits.js'
import {notStorable, type Scan, scan, type Scanned, type Skipped} from '../../files/scan.js'
import {Selection} from '../../files/selection.js'
import {type ThreadPool} from '../../files/threads/pool.js'
import {isRegular, type RawPath} from '../../format/objects/tree.js'
import {type Control, controlOf} from '../../platform/control.js'
import {ifPresent} from '../../platform/disk.js'
import {joinRaw, lastSegment, namesDirectory, onDisk, realPath, toRaw, toText} from '../../platform/paths.js'
import {dirname, withSlashes} from '../../platform/system/path.js'
import {type ObjectSink} from '../../repository/objects.js'
import {type LocalStore} from '../../repository/repository.js'
import {type InputPath, type PathChoice, refuseOnlySecrets, requireMatches, withoutSecrets} from './omissions.js'

export interface InputOptions {
  /** Store only what matches one of these globs, which are relative to the pushed directory. */
  include?: readonly string[]
  /** Leave out what matches one of these globs. */
  exclude?: readonly string[]
  /** Also store `.git`, `.env`, `.env.*`, private keys and other credential files. The signing key is never stored. */
  all?: boolean
  /** Store what links point to, instead of the links. */
  followSymlinks?: boolean
}

export type ReadOptions = Control & Pick<InputOptions, 'all' | 'followSymlinks'>

/** What one attempt at a push reads its input with. */
export interface Reader {
  options: ReadOptions
  signingSeeds: readonly string[]
  /** The artifact's name, which messages use for a stream. */
  name: string
  threads: ThreadPool
  limits: Limits
  privatePaths: PrivatePaths
  /** Where the stat cache is kept. Without it, every file is read. */
  cacheStore: LocalStore | undefined
}

/** A path or a stream to push. */
export interface Input {
  /** The last segment of the path. A stream has none, and cannot be read twice. */
  baseName: string | undefined
  /** Lists and checks the input without writing, so that a push that is refused here leaves no trace. */
  scan(reader: Reader): Promise<Capture>
}

/** Stores a scanned input's content. Returns its listing, what was left out and, if it has changed, the stat cache. */
type Capture = (sink: ObjectSink) => Promise<{entries: Entry[]; skipped: Skipped[]; cache?: SavedCache}>
type SavedCache = [path: string, bytes: Promise<Uint8Array>]

/** See `InputPath` for `missing`. */
export function inputOf(
  given: string | AsyncIterable<Uint8Array>,
  options: InputOptions,
  choice?: PathChoice,
  missing?: Set<string>,
): Input {
  const select = (): Selection =>
    new Selection({paths: choice?.paths, narrows: true, include: options.include, exclude: options.exclude})
  // A pattern that cannot be used is refused before anything else.
  new Selection({include: options.include, exclude: options.exclude})
  const root = typeof given === 'string' ? ifPresent(() => realPath(toRaw(given))) : undefined
  if (typeof given === 'string' && root === undefined) {
    // A pipe from process substitution exists, but has no real path.
    if (existsSync(given)) throw notStorable(given)
    throw new SfaError('not-found', `There is no file or directory ${given}`, {details: {path: given}})
  }
  const selects = Boolean(options.include?.length) || Boolean(options.exclude?.length)
  if (selects && (root === undefined || !statSync(onDisk(root)).isDirectory())) {
    throw new SfaError('usage', '--include and --exclude select within a directory, and this is not one')
  }
  if (typeof given !== 'string') return {baseName: undefined, scan: (reader) => scanStream(given, reader)}
  const path = {...choice, root: root!, typed: typedPath(toRaw(withSlashes(given))) ?? root!, select, missing}
  return {baseName: toText(lastSegment(path.typed)), scan: (reader) => scanPath(path, reader)}
}

/** Undefined for a path that ends in no name of its own, such as `.` or `..`. */
function typedPath(given: RawPath): RawPath | undefined {
  const path = given.replace(/(\/+\.?)+$/, '')
  return namesDirectory(path) || path === dirname(path)
    ? undefined
    : joinRaw(realPath(dirname(path)), lastSegment(path))
}

function captureOptions({options, threads, limits, signingSeeds}: Reader, sink: ObjectSink): CaptureOptions {
  const {all, followSymlinks} = options
  return {...controlOf(options), sink, threads, limits, signingSeeds, all, followSymlinks}
}

function scanStream(stream: AsyncIterable<Uint8Array>, reader: Reader): Promise<Capture> {
  return Promise.resolve(async (sink) => ({
    entries: [await captureStream(stream, toRaw(reader.name), captureOptions(reader, sink))],
    skipped: [],
  }))
}

async function scanPath(input: InputPath, reader: Reader): Promise<Capture> {
  const {root, typed} = input
  const withholding = {all: reader.options.all, signingSeeds: reader.signingSeeds}
  if (!withholding.all && isWithheld(lastSegment(typed)) && !input.paths)
    throw withheldError(toText(typed), toText(lastSegment(typed)), 'withheld')
  const selection = input.select()
  const explain = (error: unknown): never => {
    throw explainUnreadable(input, error)
  }
  const saved = await reader.cacheStore?.readCache(toText(root))
  const {cachedFiles, ...scanned} = await scanWithCache(saved, input, selection, reader).catch(explain)
  selection.checkCommas(reader.options.onWarning)
  requireMatches(input, scanned, selection)
  refuseOnlySecrets(input, scanned, withholding)

  return async (sink) => {
    const settings = captureOptions(reader, sink)
    const {readAt, filesRead, secrets} = await capture(root, scanned.entries, settings).catch(explain)
    const files = scanned.entries.filter((entry) => isRegular(entry.type) && !secrets.has(entry))
    const listing = withoutSecrets(input, scanned, secrets, withholding)
    reader.limits.checkTotals(totalsOf(listing.entries))
    if (filesRead === secrets.size && files.length === cachedFiles) return listing
    return {...listing, cache: [toText(root), StatCache.encode(files, readAt, reader.signingSeeds)]}
  }
}

/** Scans, and gives unchanged files their ids from the stat cache. The decoded cache is not kept in memory afterwards. */
async function scanWithCache(
  saved: Uint8Array | undefined,
  {root, tracked}: InputPath,
  selection: Selection,
  {options, signingSeeds, threads, limits, privatePaths}: Reader,
): Promise<Scan & {cachedFiles: number}> {
  const {all, followSymlinks} = options
  const cache = new StatCache(saved, signingSeeds)
  const onFile = (file: Scanned): void => {
    const id = cache.idOf(file)
    if (id !== undefined) file.id = id
    else if (!mayBeIdentified(file)) threads.expect(file.size)
  }
  const rules = {...controlOf(options), limits, privatePaths, all, followSymlinks, selection, tracked, onFile}
  const {entries, skipped} = await scan(root, rules)
  return {entries, skipped, cachedFiles: cache.size}
}

/** Adds a hint to the failure to read something below the root. To skip it would let a push succeed without it. */
function explainUnreadable({root, paths}: InputPath, error: unknown): unknown {
  const {code, message, details} = toSfaError(error)
  const [path, prefix] = [String(details.path), toText(joinRaw(root, '.')).slice(0, -1)]
  if (details.errno !== 'EACCES' || !path.startsWith(prefix) || paths) return error
  const hint = `Make it readable, or leave it out with --exclude '${literalGlob(path.slice(prefix.length)).replaceAll("'", '?')}'.`
  return new SfaError(code, message, {details, hint, cause: error})
}

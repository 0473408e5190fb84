import {PrivatePaths} from '../../files/credentials/private-paths.js'
import {type Entry, totalsOf} from '../../files/entry.js'
import {type LimitOptions, Limits} from '../../files/limits.js'
import {writeWholeFile} from '../../files/restore/write-file.js'
import {TAR_END, tarHeader, tarPadding} from '../../format/objects/tar.js'
import {isRegular} from '../../format/objects/tree.js'
import {type Piece, streamObjects} from '../../objects/read-objects.js'
import {type Control, Meter} from '../../platform/control.js'
import type {Repository} from '../../repository/repository.js'
import {identify, type VersionId} from '../names/version-ref.js'
import {type Attested} from '../notes/require-signed.js'
import {contentsOf, type DeliveryOptions, linkTargets, listEntries, type Opened, openForDelivery} from './listing.js'

/** Small pieces are joined up to this, to save a write for each. */
const WRITE_BYTES = 1024 * 1024

export interface ExportOptions extends Control, LimitOptions, DeliveryOptions {
  /** Replace an existing file. */
  overwrite?: boolean
  /** Give entries their modification times instead of zero. The tar then depends on more than content and modes. */
  mtimes?: boolean
}

export interface ExportResult extends VersionId, Attested {
  digest: string
  files: number
  bytes: number
}

/** `output` is a file's path, or a function that takes the tar piece by piece. */
export async function exportTar(
  repository: Repository,
  ref: string,
  output: string | ((bytes: Uint8Array) => Promise<void> | void),
  options: ExportOptions = {},
): Promise<ExportResult> {
  const opened = await openForDelivery(repository, ref, options)
  const {totals, pieces} = await tarOf(opened, options)
  const fill = async (write: (bytes: Uint8Array) => Promise<void> | void): Promise<void> => {
    for await (const bytes of pieces) await write(bytes)
  }
  const {overwrite} = options
  if (typeof output === 'string')
    await writeWholeFile(output, fill, {overwrite, privatePaths: new PrivatePaths(repository.privatePaths)})
  else await fill(output)
  return {...identify(opened.version), digest: opened.node.id, ...totals, ...opened.attested}
}

/** The tar of what was opened. Its listing is read at once, and its content as the pieces are asked for. */
export async function tarOf(
  opened: Opened,
  options: ExportOptions,
): Promise<{totals: Pick<ExportResult, 'files' | 'bytes'>; pieces: AsyncIterable<Uint8Array>}> {
  const entries = contentsOf(opened, await listEntries(opened, new Limits(options)))
  const targets = await linkTargets(opened.objects, entries)
  const totals = totalsOf(entries)

  async function* archive(): AsyncGenerator<Uint8Array> {
    const meter = new Meter(options, 'exporting', 'bytes', totals.bytes)
    const files = entries.filter(({type}) => isRegular(type))
    const contents = streamObjects(opened.objects, files)
    for (const {path, type, id, mode, mtime, size} of entries) {
      const target = type === 'symlink' ? targets.get(id) : undefined
      yield tarHeader({path, type, mode, mtime: options.mtimes ? mtime : 0, size: isRegular(type) ? size : 0, target})
      if (!isRegular(type)) continue
      for (let piece; !piece?.last;) {
        piece = (await contents.next()).value as Piece<Entry>
        yield piece.bytes
        await meter.advance(piece.bytes.length)
      }
      yield tarPadding(size)
    }
    yield TAR_END
  }

  return {totals, pieces: joined(archive())}
}

async function* joined(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let pending: Uint8Array[] = []
  let length = 0
  for await (const piece of pieces) {
    pending.push(piece)
    if ((length += piece.length) < WRITE_BYTES) continue
    yield Buffer.concat(pending)
    pending = []
    length = 0
  }
  yield Buffer.concat(pending)
}

// Finds content that was among the outputs before the command and is still there, so that the command did not build it.
import {createHash} from 'node:crypto'
import type {Stats} from 'node:fs'
import {blocksOf} from '../../compute/hash-file.js'
import type {RawPath} from '../../format/objects/tree.js'
import {readFully, withFile} from '../../platform/disk.js'
import {joinRaw, onDisk} from '../../platform/paths.js'
import {lstatSync} from '../../platform/system/stat.js'

/** An output as it was at one time. `id` is the SHA-256 of its content, if that could be read. */
export interface OutputFile {
  path: RawPath
  stats: Stats
  id?: string
}

/**
 * Whether the last thing done to a file was to write its bytes. A write sets the modification and change times
 * together and leaves the access time, whereas `touch` sets all three, and `chmod`, `ln` and `mv` only the change time.
 */
const wasWritten = (before: Stats, after: Stats): boolean =>
  after.mtimeMs !== before.mtimeMs && after.mtimeMs === after.ctimeMs && after.atimeMs === before.atimeMs

/** The signatures of ar, zip, 7z and tar files. Their tools update an archive that is there, and keep its old members. */
const ARCHIVE = /^(!<arch>\n|PK\x03\x04|7z\xbc\xaf|.{257}ustar)/s // eslint-disable-line no-control-regex
const SIGNATURE_BYTES = 262

/** Whether a file may be an `old` one of its path that was added to: it starts with that one's content, or is an archive. */
function mayExtend(root: RawPath, {path, stats, id}: OutputFile, old: OutputFile): boolean {
  if (!stats.isFile() || old.stats.size === 0) return false
  if (id === undefined) return true
  return withFile(onDisk(joinRaw(root, path)), 'r', (fd) => {
    if (ARCHIVE.test(Buffer.from(readFully(fd, new Uint8Array(SIGNATURE_BYTES), 0)).toString('latin1'))) return true
    if (stats.size <= old.stats.size) return false
    const hash = createHash('sha256')
    for (const bytes of blocksOf(fd, 0, old.stats.size)) hash.update(bytes)
    return old.id === undefined || hash.digest('hex') === old.id
  })
}

/** One of the `outputs` that is an `old` file which was not written again, under any name, or may only have been added to. */
export function findCarriedOver(
  root: RawPath,
  old: readonly OutputFile[],
  outputs: readonly OutputFile[],
): RawPath | undefined {
  const byInode = new Map(old.map((file) => [file.stats.ino, file]))
  const byPath = new Map(old.map((file) => [file.path, file]))
  // A new file often gets the inode of one that was just removed. Where Node cannot learn a birth time, it gives the change time.
  const top = lstatSync(onDisk(root))
  const isNewer = (a: Stats, b: Stats): boolean => top.birthtimeMs !== top.ctimeMs && a.birthtimeMs > b.birthtimeMs
  return outputs.find((file) => {
    const [same, earlier] = [byInode.get(file.stats.ino), byPath.get(file.path)]
    const isRewritten = ({stats, id}: OutputFile): boolean =>
      isNewer(file.stats, stats) || wasWritten(stats, file.stats) || Boolean(id && file.id && id !== file.id)
    if (same && !isRewritten(same)) return true
    return earlier !== undefined && mayExtend(root, file, earlier)
  })?.path
}

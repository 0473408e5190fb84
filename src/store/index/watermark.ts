import {existsSync, readFileSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'
import {crc32} from 'node:zlib'
import {ifPossible, SfaError} from '../../base/error.js'
import {ifPresent, keepOwner} from '../../platform/disk.js'
import type {Journal, Position} from '../disk/journal.js'
import {type Layout} from '../disk/layout.js'

const WATERMARK_BYTES = 256

/** The journal position at the last change to LMDB or the packs. A journal that lacks it has lost committed records. */
export interface Watermark {
  position: Position
  /** For a finished index: the size and ctime of LMDB's file as sfa left it. */
  size?: number
  changed?: number
  /** Another ctime, at which the file was read whole and found intact. */
  checked?: number
  /** A writer has committed to the journal what it could not write to LMDB. */
  isBehind?: true
}

/** A watermark is not synced, so one that is missing or damaged is no fault, and reads as undefined. */
export function readWatermark(path: string): Watermark | undefined {
  const [json, checksum] = ifPresent(() => readFileSync(path, 'latin1'))?.split('\n') ?? []
  return json !== undefined && checksum === String(crc32(json)) ? (JSON.parse(json) as Watermark) : undefined
}

/** Overwrites in place, which needs no free space. */
export function writeWatermark(path: string, watermark: Watermark, flush = false): void {
  const json = JSON.stringify(watermark)
  const isNew = !existsSync(path)
  writeFileSync(path, `${json}\n${crc32(json)}\n`.padEnd(WATERMARK_BYTES), {flag: isNew ? 'w' : 'r+', flush})
  if (isNew) keepOwner(path)
}

/** Packs that are kept outside the store's directory have a watermark of their own. */
const packsWatermarkPath = ({root, packs}: Layout): string | undefined =>
  packs === join(root, 'packs') ? undefined : join(packs, '.witness')

/** The journal record is durable by now, so a failure here must not be reported as the commit's. */
export function writePacksWatermark(layout: Layout, position: Position): void {
  const path = packsWatermarkPath(layout)
  if (path) ifPossible(() => writeWatermark(path, {position}))
}

/** A copy of a store shares packs that are kept elsewhere, and its gc would take the original's for garbage. */
export function requireOwnPacks(layout: Layout, journal: Journal): void {
  const path = packsWatermarkPath(layout)
  const watermark = path && readWatermark(path)
  if (!watermark || journal.contains(watermark.position)) return
  throw new SfaError('conflict', `The packs in ${layout.packs} have been changed by another copy of ${layout.root}`, {
    hint: 'Give this copy its own copy of the packs with SFA_ARTIFACT_DIR, then run `sfa reindex`.',
  })
}

import {hasCode, SfaError, unlessDamaged} from '../../base/error.js'
import type {ObjectId} from '../../format/id.js'
import {PACK_FOOTER_BYTES, type PackFrame, packTableLength} from '../../format/storage/pack.js'
import {describePack, type ReadPack, readTable, type Table} from '../../objects/ranged-reader.js'
import {RANGE_BYTES} from '../../objects/ranges.js'
import {type Control, Meter} from '../../platform/control.js'
import {SUBJECT_DIGITS} from './intent.js'
import {nameIn, packKey} from './keys.js'
import {readPackTable} from './map-cache.js'
import type {BackendSession} from './session.js'

export function notReturned(location: string): SfaError {
  return new SfaError('corrupt', `${location} did not return the bytes that were uploaded to it`)
}

/** How much of a pack is read back from storage that verifies uploads: its table, also its trees, or all. */
export type ReadBack = 'table' | 'structure' | 'whole'

/**
 * Uploads a pack, and reads it back. One that differs is left for gc, since another writer may have adopted it, and is
 * marked if it is really damaged.
 */
export async function uploadPack(
  session: BackendSession,
  name: string,
  bytes: Uint8Array,
  frames: PackFrame[],
  readBack: ReadBack,
): Promise<Table> {
  await session.writeBytes(packKey(name), bytes)
  const table = await readBackPack(session, name, bytes, frames, readBack)
  session.stamps.noteIntact(name)
  return table
}

async function readBackPack(
  session: BackendSession,
  name: string,
  bytes: Uint8Array,
  frames: PackFrame[],
  readBack: ReadBack,
): Promise<Table> {
  const sent = describePack(name, bytes.length, frames)
  if (session.guarantees.verifiesUploads && readBack !== 'whole') {
    const stored = await unlessDamaged(() =>
      readPackTable(session, sent.pack, readBack === 'structure' ? 0 : undefined),
    )
    const isSame = stored?.pack.entries === sent.pack.entries && stored.frames.length === frames.length
    if (isSame && (!stored.end || Buffer.compare(stored.end, bytes.subarray(-stored.end.length)) === 0)) return stored
  }
  const into = Buffer.allocUnsafe(Math.min(RANGE_BYTES, bytes.length))
  for (let offset = 0; offset < bytes.length; offset += RANGE_BYTES) {
    const part = bytes.subarray(offset, offset + RANGE_BYTES)
    const stored = await session.readRange(packKey(name), {offset, length: part.length, into})
    if (stored && Buffer.compare(stored, part) === 0) continue
    if (stored) await unlessDamaged(() => session.damage.checkPack(name, frames, new Meter({}, 'checking', 'bytes')))
    throw notReturned(session.location)
  }
  return sent
}

/** The intact packs that earlier attempts to write `subject` uploaded. They too are read back. */
export async function* leftovers(session: BackendSession, subject: ObjectId, control: Control): AsyncGenerator<Table> {
  const read: ReadPack = (pack, range) => session.readRange(packKey(pack), range)
  const meter = new Meter(control, 'verifying', 'bytes')
  for await (const {key, size} of session.list(packKey(subject.slice(0, SUBJECT_DIGITS)))) {
    const name = nameIn(key)
    try {
      const footer = await read(name, {offset: Math.max(0, size - PACK_FOOTER_BYTES), length: PACK_FOOTER_BYTES})
      const table = footer && (await readTable(read, {name, size, tail: packTableLength(footer, size, name)}))
      if (!table) continue
      await session.damage.checkPack(name, table.frames, meter)
      session.stamps.noteIntact(name)
      yield table
    } catch (error) {
      if (!hasCode(error, 'corrupt')) throw error
    }
  }
}

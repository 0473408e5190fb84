import {isDeepStrictEqual} from 'node:util'
import {hasCode, toSfaError} from '../format/error.js'
import {checkPack} from '../repository/check-pack.js'
import {type Control, Meter} from '../repository/control.js'
import type {Fault} from '../repository/repository.js'
import {damagedIndex} from './database.js'
import type {Delta} from './delta.js'
import type {Ledger} from './ledger.js'

/** Rereads the journal and every pack, and compares the index with them. */
export async function inspect(ledger: Ledger, control: Control): Promise<Fault[]> {
  const faults = new Map<string, Fault>()
  const examine = async <T>(file: string, check: () => T | Promise<T>): Promise<T | undefined> => {
    try {
      return await check()
    } catch (error) {
      if (!hasCode(toSfaError(error), 'corrupt', 'io')) throw error
      faults.set(file, {file, message: toSfaError(error).message})
      return undefined
    }
  }

  const state = await examine('journal', () => ledger.still(() => ledger.history().delta, control.signal))
  if (!state) return [...faults.values()]
  await examine('index', () => compareRefs(ledger, state))

  const total = [...state.packs.values()].reduce((sum, size) => sum + size, 0)
  const meter = new Meter(control, 'checking', 'bytes', total)
  for (const name of state.packs.keys()) {
    const file = ledger.packFile(name)
    const ids = await examine(file, () => readPack(ledger, name, meter))
    await ledger.refresh()
    await examine('index', () => {
      // A pack that gc has dropped meanwhile is no fault.
      if (!ledger.catalog.pack(name)) faults.delete(file)
      else for (const id of ids ?? []) ledger.catalog.locate(id)
    })
  }
  return [...faults.values()]
}

/** Writers may have moved refs on since `state` was read, but never back. */
function compareRefs({catalog}: Ledger, state: Delta): void {
  for (const ref of state.refs.values()) {
    const indexed = catalog.ref(ref.key)
    if (!indexed || (indexed.generation <= ref.generation && !isDeepStrictEqual(indexed, ref))) throw damagedIndex()
  }
}

export async function readPack({packs}: Ledger, name: string, meter: Meter): Promise<string[]> {
  const frames = packs.table(name)
  const read = (offset: number, length: number): Promise<Uint8Array | undefined> =>
    Promise.resolve(packs.read(name, offset, Buffer.allocUnsafe(length)))
  await checkPack(name, frames, read, meter)
  return frames.flatMap(({entries}) => entries.map(({id}) => id))
}

import {isDeepStrictEqual} from 'node:util'
import {hasCode, isDamage, type SfaError, toSfaError} from '../../base/error.js'
import {checkPack} from '../../objects/check-pack.js'
import {type Control, Meter} from '../../platform/control.js'
import {relative} from '../../platform/system/path.js'
import type {Fault} from '../../repository/repository.js'
import type {IndexedJournal} from '../index/indexed-journal.js'
import type {JournalState} from '../index/journal-state.js'

/** Verifies the journal and every pack, and compares the index with them. A damaged index is discarded, and is no fault. */
export async function checkFiles(journal: IndexedJournal, control: Control): Promise<Fault[]> {
  const faults = new Map<string, Fault>()
  const noteFault = async <T>(file: string, check: () => T | Promise<T>): Promise<T | undefined> => {
    try {
      return await check()
    } catch (error) {
      if (!hasCode(toSfaError(error), 'corrupt', 'io')) throw error
      faults.set(file, {file, message: toSfaError(error).message})
      return undefined
    }
  }

  const indexFault = await journal.checkIndex(control.signal)
  const state = await noteFault('journal', () => journal.readLocked(control.signal, () => journal.readState()))
  if (!state) return [...faults.values()]
  const differs = !matchesIndex(journal, state)
  if (differs) await journal.discardIndex(control.signal)
  if (indexFault ?? differs)
    control.onWarning?.("The store's index was damaged. Nothing is lost, and the next write rebuilds it.")

  const meter = new Meter(control, 'checking', 'bytes', state.packBytes)
  // Nothing builds on a quarantined pack, so it matters only if an artifact needs a damaged part of it.
  for (const name of [...state.packs.keys()].filter((each) => !state.quarantined.has(each))) {
    const fault = await packFault(journal, name, meter)
    if (!fault) continue
    await journal.refresh(control.signal)
    // A pack that gc has dropped meanwhile is no fault.
    if (!journal.index.pack(name)) continue
    faults.set(fault.file, fault)
    journal.rechecks.add(name)
  }
  return [...faults.values()]
}

/** Writers may have moved refs on since `state` was read, but never back. */
function matchesIndex(journal: IndexedJournal, state: JournalState): boolean {
  for (const ref of state.refs) {
    journal.limitMemory()
    const indexed = journal.index.ref(ref.key)
    if (!indexed || (indexed.generation <= ref.generation && !isDeepStrictEqual(indexed, ref))) return false
  }
  return true
}

/** Verifies a pack, and describes its damage, if any. For `deep`, see `checkPack`. */
export async function packFault(
  journal: IndexedJournal,
  name: string,
  meter: Meter,
  deep = false,
): Promise<Fault | undefined> {
  const read = (offset: number, length: number): Promise<Uint8Array | undefined> =>
    Promise.resolve(journal.packs.read(name, offset, Buffer.allocUnsafe(length)))
  try {
    await checkPack(name, journal.packs.table(name), read, meter, deep)
    return undefined
  } catch (error) {
    if (!isDamage(error)) throw error
    return faultOf(journal, name, toSfaError(error))
  }
}

export function faultOf({layout, packs}: IndexedJournal, pack: string, {message}: SfaError): Fault {
  return {file: relative(layout.root, packs.path(pack)), message}
}

/** The `corrupt` error that `read` throws, if it does. */
export function damageIn(read: () => unknown): SfaError | undefined {
  try {
    read()
    return undefined
  } catch (error) {
    if (!hasCode(error, 'corrupt')) throw error
    return error as SfaError
  }
}

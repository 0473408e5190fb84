import {corrupt, hasCode, type SfaError} from '../format/error.js'
import type {MappedPack} from '../format/remote.js'
import {checkPack} from '../repository/check-pack.js'
import {type Control, Meter} from '../repository/control.js'
import type {Fault} from '../repository/repository.js'
import type {Access} from './access.js'
import {readMapOf} from './census.js'
import {ALIASES, escapeKey, MAPS, packKey, REFS} from './keys.js'
import {type ReadPack, readTable} from './packed.js'
import {RemoteRefs} from './refs.js'

/** Rereads every ref, with its aliases, its map and its packs. */
export async function inspect(access: Access, control: Control): Promise<Fault[]> {
  const faults: Fault[] = []
  const examine = <T>(file: string, check: Promise<T>): Promise<T | undefined> =>
    check.catch((error: unknown) => {
      if (!hasCode(error, 'corrupt')) throw error
      return void faults.push({file, message: (error as SfaError).message})
    })
  const meter = new Meter(control, 'checking', 'bytes')
  const refs = new RemoteRefs(access)
  const checked = new Set<string>()

  for await (const {key} of access.list(REFS)) {
    const ref = await examine(key, access.read('ref', key))
    if (!ref) continue
    await examine(key, refs.requireVersionOf(ref))
    for (const alias of ref.content?.aliases ?? []) await examine(escapeKey(ALIASES, alias), refs.readAlias(alias))
    const mapped = await examine(MAPS + String(ref.map), readMapOf(access, ref))
    for (const pack of mapped?.packs.filter(({name}) => !checked.has(name)) ?? []) {
      checked.add(pack.name)
      const before = faults.length
      await examine(packKey(pack.name), reread(access, pack, meter))
      // A pack that gc has replaced meanwhile is no fault.
      if (faults.length > before && (await refs.read(ref.key))?.map !== mapped!.ref.map) faults.pop()
    }
  }
  return faults
}

async function reread(access: Access, pack: MappedPack, meter: Meter): Promise<void> {
  const read: ReadPack = (name, range) => access.readRange(packKey(name), range)
  const frames = await readTable(read, pack)
  if (!frames) throw corrupt(`Pack ${pack.name} is missing`)
  await checkPack(pack.name, frames, (offset, length) => read(pack.name, {offset, length}), meter)
}

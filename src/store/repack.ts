import type {ObjectId} from '../format/id.js'
import type {Meter} from '../repository/control.js'
import {PACK_BYTES} from '../repository/packer.js'
import type {CollectOptions, Lane} from '../repository/repository.js'
import {transferEntries} from '../repository/transfer.js'
import type {Ledger} from './ledger.js'
import type {Candidate, Marks} from './marks.js'
import {StoreObjects} from './objects.js'
import {heldPacks, Scratch} from './scratch.js'
import {Staging} from './staging.js'

/** A pack is rewritten once this much of it is dead, which bounds both the waste and the copying per byte freed. */
const SPARSE = 0.1

export function deadBytes({size, entries, live, liveBytes}: Candidate): number {
  return live.length === entries ? 0 : Math.max(1, Math.round(size - liveBytes))
}

/** The partly dead packs to rewrite, the most wasteful first. */
export function sparsePacks(marks: Marks, {compact = false, maxBytes = Infinity}: CollectOptions): Candidate[] {
  const used = [...marks.candidates.values()].filter(({live}) => live.length > 0)
  const share = (pack: Candidate): number => deadBytes(pack) / pack.size
  let total = used.reduce((sum, {size}) => sum + size, 0)
  return used
    .sort((a, b) => share(b) - share(a))
    .filter((pack) => {
      const chosen = deadBytes(pack) > 0 && (compact || share(pack) >= SPARSE || total > maxBytes)
      if (chosen) total -= deadBytes(pack)
      return chosen
    })
}

/** Groups packs so that each step writes about one new pack, and so needs little free space. */
export function* repackSteps(packs: readonly Candidate[]): Generator<Candidate[]> {
  let step: Candidate[] = []
  let bytes = 0
  for (const pack of packs) {
    step.push(pack)
    bytes += pack.liveBytes
    if (bytes < PACK_BYTES / 2) continue
    yield step
    step = []
    bytes = 0
  }
  if (step.length > 0) yield step
}

/**
 * Commits new packs with the live entries of `packs`, and drops those in the same record. A pack that a writer has
 * come to need meanwhile stays. Returns the size of the new packs.
 */
export async function repack(
  ledger: Ledger,
  marks: Marks,
  packs: readonly Candidate[],
  meter: Meter,
  signal?: AbortSignal,
): Promise<number> {
  const copied = packs.map(({live}) => live.length)
  const lanes = new Map<ObjectId, Lane>()
  for (const id of packs.flatMap(({live}) => live)) lanes.set(id, marks.structure.has(id) ? 'structure' : 'content')

  const scratch = await ledger.locked(signal, () => new Scratch(ledger.packs))
  const staging = new Staging(() => Promise.resolve(scratch.packs))
  try {
    await transferEntries(new StoreObjects(ledger), lanes, staging.packer, (bytes) => meter.advance(bytes))
    await staging.flush()
    await marks.catchUp()
    return await ledger.locked(signal, async () => {
      await marks.catchUp()
      const held = heldPacks(ledger.packs)
      const dropped = packs.filter(({name, live}, i) => live.length === copied[i] && !held.has(name))
      if (dropped.length === 0) return 0
      ledger.packs.adopt(
        scratch.packs,
        staging.packs.map(({name}) => name),
      )
      ledger.append({dropped: dropped.map(({name}) => name), packs: staging.packs})
      return staging.packs.reduce((sum, {size}) => sum + size, 0)
    })
  } finally {
    await staging.close()
    scratch.close()
  }
}

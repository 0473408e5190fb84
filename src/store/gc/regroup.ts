// Regrouping in a store. Each generation is committed as a repacking is.
import {readFileSync, statfsSync} from 'node:fs'
import {dirname, join} from 'node:path'
import {ifPossible} from '../../base/error.js'
import {isRegrouped, regroupedPrefix} from '../../format/storage/regrouped.js'
import {chooseGenerations, GENERATION_BYTES} from '../../objects/regroup/generations.js'
import {isBetter, regroup} from '../../objects/regroup/regroup.js'
import {wideFramesWarning} from '../../objects/repack-policy.js'
import {controlOf} from '../../platform/control.js'
import {ifPresent, keepOwner, replaceFile} from '../../platform/disk.js'
import type {CollectOptions} from '../../repository/repository.js'
import {allowsWideFrames, allowWideFrames} from '../disk/layout.js'
import {heldPacks} from '../disk/scratch.js'
import type {IndexedJournal} from '../index/indexed-journal.js'
import {StoreObjects} from '../index/objects.js'
import type {LiveSet} from './live-set.js'
import {replacePacks, sparsePacks, STEP_ENTRIES} from './repack.js'

/** In an index of more rows than this, the pages that one generation would change take too much memory. */
const LARGE_INDEX_ROWS = 500_000

/** The packs that regrouping has compared with others and left alone. If this is lost, they are compared once more. */
export class ExaminedPacks {
  readonly names: Set<string>
  readonly #path: string
  readonly #text: string

  constructor(root: string) {
    this.#path = join(root, 'examined')
    this.#text = ifPresent(() => readFileSync(this.#path, 'latin1')) ?? ''
    this.names = new Set(this.#text.split('\n'))
  }

  /** Keeps the names of those of `packs` that are examined. */
  save(packs: Iterable<string>): void {
    const text = [...packs].flatMap((name) => (this.names.has(name) && !isRegrouped(name) ? `${name}\n` : [])).join('')
    if (text === this.#text) return
    ifPossible(() => {
      replaceFile(this.#path, [Buffer.from(text)])
      keepOwner(this.#path, join(dirname(this.#path), 'format'))
    })
  }
}

/** Yields, for each generation that is committed, the size of its new packs and the number of entries in them. */
export async function* regroupStore(
  journal: IndexedJournal,
  liveSet: LiveSet,
  examined: ExaminedPacks,
  options: CollectOptions,
): AsyncGenerator<{bytes: number; entries: number}> {
  const {layout} = journal
  const held = await journal.writeLocked(options.signal, () => heldPacks(journal.packs))
  const usable = [...liveSet.candidates.values()].filter(
    ({name, liveEntries}) => liveEntries > 0 && !held.has(name) && !liveSet.state.quarantined.has(name),
  )
  const {bavail, bsize} = statfsSync(layout.packs)
  const generations = chooseGenerations(usable.reverse(), {
    aggressive: options.aggressive,
    isExamined: (name) => examined.names.has(name),
    sparse: new Set(sparsePacks(liveSet, options).map(({name}) => name)),
    mostEntries: (journal.lmdb.database?.rowCount ?? 0) > LARGE_INDEX_ROWS ? STEP_ENTRIES : undefined,
    // Running pushes need room too.
    mostBytes: Math.min(GENERATION_BYTES, (bavail * bsize) / 4),
  })
  for (const generation of generations) {
    const wide = options.aggressive === true || allowsWideFrames(layout)
    const versions = (options.newestFirst ?? []).map((key) => journal.index.ref(key)?.content?.roots ?? [])
    const regrouping = {...controlOf(options), aggressive: options.aggressive, wide, versions}
    const candidates = generation.map(({pack}) => pack)
    const sources = generation.map(({pack, ...rest}) => ({...pack, ...rest, live: liveSet.entriesOf([pack])}))
    let entries = 0
    const added = await replacePacks(journal, liveSet, candidates, {
      signal: options.signal,
      prefix: regroupedPrefix(wide),
      async fill(staging) {
        const result = await regroup(new StoreObjects(journal), sources, staging.packer, regrouping)
        await staging.flush()
        const addedBytes = staging.packs.reduce((sum, {size}) => sum + size, 0)
        if (!isBetter(result, addedBytes)) return []
        if (result.hasWideFrames && (await allowWideFrames(layout, options.signal)))
          options.onWarning?.(wideFramesWarning(layout.root))
        entries = staging.locations.size
        return result.packs.map(({name}) => name)
      },
    })
    for (const {name} of candidates) examined.names.add(name)
    if (added.length > 0) yield {bytes: added.reduce((sum, {size}) => sum + size, 0), entries}
  }
}

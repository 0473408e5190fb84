// Regrouping on a remote. Each generation is written as a repacking is.
import {isRegrouped, regroupedPrefix} from '../../format/storage/regrouped.js'
import {TABLE_ROW_BYTES} from '../../objects/locations.js'
import {chooseGenerations} from '../../objects/regroup/generations.js'
import {isBetter, regroup} from '../../objects/regroup/regroup.js'
import {wideFramesWarning} from '../../objects/repack-policy.js'
import {controlOf} from '../../platform/control.js'
import type {CollectOptions} from '../../repository/repository.js'
import type {ListedFile} from '../backend/backend.js'
import {FORMAT} from '../layout/keys.js'
import type {BackendSession} from '../layout/session.js'
import type {LiveSet} from './live-set.js'
import {replacePacks} from './repack.js'
import {type LivePack, measure, usesOf} from './survey.js'

/** Without `aggressive`, only the sparse packs that were regrouped before are taken. Returns the packs that it replaced. */
export async function regroupRemote(
  session: BackendSession,
  {liveSet, packs}: {liveSet: LiveSet; packs: ReadonlyMap<string, ListedFile>},
  sparse: readonly LivePack[],
  options: CollectOptions,
): Promise<Set<string>> {
  const uses = usesOf(liveSet.refs)
  const timeOf = (name: string): number => packs.get(name)?.modified ?? 0
  const mapped = Array.from(uses, ([name, {size, tail}]) => ({name, size, entries: Math.ceil(tail / TABLE_ROW_BYTES)}))
  const generations = chooseGenerations(
    mapped.sort((a, b) => timeOf(b.name) - timeOf(a.name)),
    {aggressive: options.aggressive, isExamined: () => true, sparse: new Set(sparse.map(({name}) => name))},
  )
  const replaced = new Set<string>()
  for (const generation of generations) {
    const wide = options.aggressive === true || (await session.read('format', FORMAT))?.version === 2
    const live = await measure(session, new Map(generation.map(({pack: {name}}) => [name, uses.get(name)!])), options)
    const writing = {...controlOf(options), subject: regroupedPrefix(wide)}
    await replacePacks(session, [...live.values()], writing, async (transaction, bases) => {
      const {objects} = transaction
      const sources = generation.map(({pack, ...rest}) => ({
        ...pack,
        ...rest,
        live: [...(live.get(pack.name)?.groups ?? [])].filter(([id]) => objects.locate(id)),
      }))
      const rootsOf = new Map(bases.map(({key, content}) => [key, content!.roots]))
      const versions = (options.newestFirst ?? []).flatMap((key) => (rootsOf.has(key) ? [rootsOf.get(key)!] : []))
      const regrouping = {...controlOf(options), aggressive: options.aggressive, wide, versions}
      const before = new Set(objects.packs.keys())
      const result = await transaction.rewrite((sink) => regroup(objects, sources, sink, regrouping))
      const added = [...objects.packs.values()].filter(({name}) => isRegrouped(name) && !before.has(name))
      const addedBytes = added.reduce((sum, {size}) => sum + size, 0)
      if (!isBetter(result, addedBytes)) return []
      if (result.hasWideFrames) await allowWideFrames(session, options)
      for (const {name} of result.packs) replaced.add(name)
      const users = new Set(result.packs.flatMap(({name}) => uses.get(name)!.users.map(({ref}) => ref.key)))
      return bases.filter(({key}) => users.has(key))
    })
  }
  return replaced
}

/** Puts the remote in format 2, which must come before the first map that names a wide frame. */
async function allowWideFrames(session: BackendSession, {onWarning}: CollectOptions): Promise<void> {
  for (let format; (format = await session.read('format', FORMAT)) && format.version !== 2;) {
    const {tag, id, features} = format
    if (await session.swap('format', FORMAT, tag, {version: 2, id, features}))
      onWarning?.(wideFramesWarning(session.location))
  }
}

// Which names take a repository's space, and what removing each would free.
import type {Glob} from '../../base/glob.js'
import type {LiveRef} from '../../format/storage/ref.js'
import {ObjectGraph} from '../../objects/graph.js'
import {type Control, Meter} from '../../platform/control.js'
import {toArray} from '../../platform/pipeline.js'
import type {RepositoryReader} from '../../repository/repository.js'
import {OWNED} from '../names/ref-kinds.js'
import type {Version} from '../names/version-ref.js'

/** What is known of an entry's owner, where that is not the index of one group. */
const [UNSEEN, SHARED] = [-1, -2]

/** The space of one name, or of the names that begin alike. */
export interface NameUsage {
  /** A group of names is their first segments, followed by `/**`. */
  name: string
  versions: number
  /** Of all those versions, as if each were a plain copy. */
  bytes: number
  /** About how many bytes of the packs they need, including what others need too. */
  storedBytes: number
  /** About how many of those no other name, pin, task or worker needs. Removing the versions frees at least those. */
  uniqueBytes: number
}

export interface Space {
  /** Largest `storedBytes` first. */
  usage: NameUsage[]
  /** What storing equal content once saves, and what compressing the rest saves. */
  deduplicatedBytes: number
  compressedBytes: number
}

/** What is kept in memory of each version. */
export type Counted = Pick<Version['record'], 'name' | 'bytes'> & {ref: LiveRef}

function groupOf(name: string, depth: number): string {
  const segments = name.split('/')
  return segments.length > depth ? `${segments.slice(0, depth).join('/')}/**` : name
}

const rootsOf = (refs: readonly LiveRef[]): LiveRef['content']['roots'] => refs.flatMap(({content}) => content.roots)
const refsOf = (versions: readonly Counted[]): LiveRef[] => versions.map(({ref}) => ref)
const bytesOf = (versions: readonly Counted[]): number => versions.reduce((sum, {bytes}) => sum + bytes, 0)

/** Reads every tree and chunk list, and no file's content. `versions` must be all that the repository has. */
export async function measureSpace(
  repository: RepositoryReader,
  versions: readonly Counted[],
  {glob, depth}: {glob: Glob | undefined; depth: number},
  control: Control,
): Promise<Space> {
  const holders = (await Promise.all(OWNED.map((prefix) => toArray(repository.listRefs(prefix))))).flat()
  const refs = [...refsOf(versions), ...holders]
  const graph = await ObjectGraph.read(await repository.objects(refs), rootsOf(refs), control)

  const groups = new Map<string, Counted[]>()
  for (const version of versions) {
    const group = groupOf(version.name, depth)
    if (glob && !glob.matches(version.name)) holders.push(version.ref)
    else if (!groups.get(group)?.push(version)) groups.set(group, [version])
  }
  const owners = new Int32Array(graph.size).fill(UNSEEN)
  graph.walk(rootsOf(holders), (entry) => (owners[entry] = SHARED))
  const meter = new Meter(control, 'measuring', 'items')
  const usage: NameUsage[] = []
  for (const [name, members] of groups) {
    let storedBytes = 0
    graph.walk(rootsOf(refsOf(members)), (entry) => {
      storedBytes += graph.weights.at(entry)
      owners[entry] = owners[entry] === UNSEEN ? usage.length : SHARED
    })
    usage.push({name, versions: members.length, bytes: bytesOf(members), storedBytes, uniqueBytes: 0})
    await meter.advance(1)
  }
  for (const [entry, owner] of owners.entries()) if (owner >= 0) usage[owner]!.uniqueBytes += graph.weights.at(entry)

  const rounded = usage.map((each) => ({
    ...each,
    storedBytes: Math.round(each.storedBytes),
    uniqueBytes: Math.round(each.uniqueBytes),
  }))
  return {usage: rounded.sort((a, b) => b.storedBytes - a.storedBytes), ...savingsOf(graph, versions)}
}

function savingsOf(graph: ObjectGraph, versions: readonly Counted[]): Omit<Space, 'usage'> {
  let [distinct, stored] = [0, 0]
  graph.walk(rootsOf(refsOf(versions)), (entry) => {
    distinct += graph.contentLengths.at(entry)
    if (graph.isContent(entry)) stored += graph.weights.at(entry)
  })
  return {
    deduplicatedBytes: Math.max(0, bytesOf(versions) - distinct),
    compressedBytes: Math.max(0, Math.round(distinct - stored)),
  }
}

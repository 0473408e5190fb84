// A task's ref holds only its latest checkpoints. Older ones are sealed into segments, each under a ref of its own.
import {readChainBlob} from '../../artifacts/names/chain-blob.js'
import {HISTORY} from '../../artifacts/names/holds.js'
import {unlessUnauthorized} from '../../artifacts/names/pin-refs.js'
import {corrupt} from '../../base/error.js'
import {isLive, type LiveRef} from '../../format/storage/ref.js'
import {type Hashed, hashObject} from '../../objects/write-objects.js'
import {mapAhead, toArray} from '../../platform/pipeline.js'
import type {RefReader, Repository, RepositoryReader} from '../../repository/repository.js'
import type {RefChange} from '../../repository/transaction.js'
import {
  type Chain,
  type CheckpointId,
  decodeChain,
  encodeChain,
  RECENT,
  requireLink,
  revisionOf,
  startOf,
} from './chain.js'

const PARALLEL_READS = 16

/** The end of a task's chain, and the repository that has the rest. */
export interface RecentChain {
  name: string
  chain: Chain
  repository: Pick<Repository, keyof Repository & ('readRef' | 'objects')>
}

type ChainRelation = 'same' | 'ahead' | 'behind' | 'forked'

/** A segment is named by the id of its last checkpoint, so its ref never changes, and forks cannot collide. */
export const segmentKey = (task: string, id: string): string => `${HISTORY}${task}@${id}`

export const segmentContent = ({id, size}: Pick<Hashed, 'id' | 'size'>): LiveRef['content'] => ({
  value: null,
  roots: [{kind: 'blob', id, size}],
  aliases: [],
})

/** Lengthens a chain towards revision 1, checking every link, until it is `enough`. `fetched` has blobs by ref key. */
export async function loadOlder(
  {name, chain, repository}: RecentChain,
  enough: (chain: Chain) => boolean,
  fetched?: ReadonlyMap<string, Uint8Array>,
): Promise<Chain> {
  while (startOf(chain) > 1 && !enough(chain)) {
    const start = startOf(chain)
    const end = Math.ceil((start - 1) / RECENT) * RECENT
    const id = chain[end + 1 - start]!.checkpoint.parent!
    const key = segmentKey(name, id)
    let bytes = fetched?.get(key)
    if (!bytes) {
      const ref = await repository.readRef(key)
      if (!isLive(ref)) throw corrupt(`The checkpoints of ${name} before revision ${start} are missing`)
      bytes = await readChainBlob(repository, ref)
    }
    const segment = decodeChain(bytes, name, undefined)
    if (segment.at(-1)!.id !== id || revisionOf(segment) !== end) throw corrupt(`${key} holds other checkpoints`)
    const older = segment.filter(({checkpoint}) => checkpoint.revision < start)
    requireLink(older, chain[0]!.checkpoint)
    chain = [...older, ...chain]
  }
  return chain
}

/** The chain from `revision` on, and perhaps from a little earlier. */
export const chainSince = (task: RecentChain, revision: number): Promise<Chain> =>
  loadOlder(task, (chain) => startOf(chain) <= revision)

/** Every checkpoint, and the refs of the segments. Each names only the one before it, so a listing is much faster. */
export async function readHistory(
  task: RecentChain & {repository: RepositoryReader},
): Promise<{chain: Chain; segments: LiveRef[]}> {
  const {name, repository} = task
  const listed = startOf(task.chain) > 1 ? await toArray(repository.listRefs(segmentKey(name, ''))) : []
  const read = async (ref: LiveRef) => [ref.key, await readChainBlob(repository, ref)] as const
  const chain = await loadOlder(task, () => false, new Map(await toArray(mapAhead(listed, PARALLEL_READS, read))))
  const keys = new Set(chain.map(({id}) => segmentKey(name, id)))
  return {chain, segments: listed.filter(({key}) => keys.has(key))}
}

/** Whether a task is at, ahead of, behind or forked from a checkpoint that was seen elsewhere or earlier. */
export async function compare(task: RecentChain, known: CheckpointId): Promise<ChainRelation> {
  if (revisionOf(task.chain) < known.revision) return 'behind'
  const chain = await chainSince(task, known.revision)
  if (chain[known.revision - startOf(chain)]?.id !== known.id) return 'forked'
  return revisionOf(chain) === known.revision ? 'same' : 'ahead'
}

/** As `compare`, but a shorter chain is `behind` only if it really is the other's beginning. */
export async function compareTasks(task: RecentChain, other: RecentChain): Promise<ChainRelation> {
  if (revisionOf(task.chain) < revisionOf(other.chain))
    return (await compareTasks(other, task)) === 'forked' ? 'forked' : 'behind'
  const head = other.chain.at(-1)
  if (!head) return task.chain.length > 0 ? 'ahead' : 'same'
  if (head.checkpoint.taskId !== task.chain[0]!.checkpoint.taskId) return 'forked'
  return compare(task, {id: head.id, revision: head.checkpoint.revision})
}

/** How a chain is stored: the blob for the task's ref, and the segments that it leaves behind. */
export interface ChainLayout {
  recent: Hashed
  segments: Array<{key: string; blob: Hashed}>
}

/**
 * Splits a chain for storage. A segment ends at every tenth revision that has a successor. The first also takes all of
 * format 1, which cannot be checked without revision 1. `chain` must reach back to where the repository's blob starts.
 */
export async function layOut(refs: RefReader, name: string, chain: Chain): Promise<ChainLayout> {
  const ends = [...chain.keys()].filter(
    (i) => i > 0 && chain[i]!.checkpoint.revision % RECENT === 1 && chain[i - RECENT]?.checkpoint.ownerKey,
  )
  const segments = ends.map((end, n) => ({
    key: segmentKey(name, chain[end - 1]!.id),
    blob: hashObject(encodeChain(chain.slice(n === 0 && startOf(chain) === 1 ? 0 : end - RECENT, end))),
  }))
  // A server that predates segments refuses their refs. There the chain stays in one piece.
  const isRefused = segments[0] && !(await unlessUnauthorized(refs.readRef(segments[0].key).then(() => true)))
  const isWhole = isRefused ?? startOf(chain) === 1
  return {recent: hashObject(encodeChain(isWhole ? chain : chain.slice(-RECENT))), segments: isWhole ? [] : segments}
}

/**
 * The changes that add those segments that the repository lacks. They must come before the task's own. For a task that
 * is not there, the others are written again, so that a gc which is removing them as leftovers skips them.
 */
export async function planSegments(refs: RefReader, {segments}: ChainLayout, hasTask: boolean): Promise<RefChange[]> {
  const found = await toArray(mapAhead(segments, PARALLEL_READS, ({key}) => refs.readRef(key)))
  return segments.flatMap(({key, blob}, i) =>
    hasTask && isLive(found[i]) ? [] : [{key, expect: found[i]?.generation ?? 0, content: segmentContent(blob)}],
  )
}

export const blobsOf = ({recent, segments}: ChainLayout): Hashed[] => [recent, ...segments.map(({blob}) => blob)]

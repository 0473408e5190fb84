// Checks that a token without admin rights only lengthens a task's chain. Readers decide whose signatures to trust.
import {isDeepStrictEqual} from 'node:util'
import {taskOfKey, TASKS} from '../../artifacts/names/holds.js'
import {hasCode} from '../../base/error.js'
import type {LiveRef, Ref} from '../../format/storage/ref.js'
import {readObject} from '../../objects/read-objects.js'
import type {Objects} from '../../repository/objects.js'
import type {RefReader} from '../../repository/repository.js'
import {decodeChain, startOf} from '../../tasks/checkpoints/chain.js'
import {chainSince, segmentContent, segmentKey} from '../../tasks/checkpoints/history.js'

const MAX_CHAIN_BYTES = 64 * 1024 * 1024

/** All the objects that the store has, and those of them that a client's write may use. */
export type WriteObjects = {stored: Objects; usable: Objects}

async function blobOf({content}: LiveRef, usable: Objects): Promise<Uint8Array | undefined> {
  const [root] = content.roots
  return root?.kind === 'blob' && root.size <= MAX_CHAIN_BYTES ? readObject(usable, root) : undefined
}

function unlessInvalid(error: unknown): false {
  if (hasCode(error, 'corrupt', 'bad-signature', 'untrusted', 'limit-exceeded')) return false
  throw error
}

/** Whether a ref is new, and holds the segment that its key names. */
export async function isNewSegment(current: Ref | undefined, ref: LiveRef, usable: Objects): Promise<boolean> {
  const bytes = await blobOf(ref, usable)
  if (current?.content || !bytes || !isDeepStrictEqual(ref.content, segmentContent(ref.content.roots[0]!))) return false
  const task = taskOfKey(ref.key)
  try {
    return ref.key === segmentKey(task, decodeChain(bytes, task, undefined).at(-1)!.id)
  } catch (error) {
    return unlessInvalid(error)
  }
}

/**
 * Whether a task's new ref keeps every checkpoint of its current one, in its own blob or in segments. Readers check
 * only the links that they read, so those that leave the blob are checked here.
 */
export async function onlyGrows(
  refs: RefReader,
  current: Ref | undefined,
  ref: LiveRef,
  {stored, usable}: WriteObjects,
): Promise<boolean> {
  const [root, after] = [current?.content?.roots[0], await blobOf(ref, usable)]
  if (!root || !after) return after !== undefined
  const before = await readObject(stored, root)
  if (Buffer.compare(before, after.subarray(0, before.length)) === 0) return true
  const name = ref.key.slice(TASKS.length)
  const repository = {readRef: (key: string) => refs.readRef(key), objects: () => Promise.resolve(stored)}
  try {
    const old = decodeChain(before, name, undefined)
    const chain = await chainSince({name, chain: decodeChain(after, name, undefined), repository}, startOf(old))
    return chain.some(({id}) => id === old.at(-1)!.id)
  } catch (error) {
    return unlessInvalid(error)
  }
}

import {decodeChunkList} from '../format/chunk-list.js'
import {type ObjectId, verified} from '../format/id.js'
import {frameContent, frameIsIntact} from './frames.js'
import {sha256} from './hash.js'
import type {Packer} from './packer.js'
import {missingObject} from './read-objects.js'
import type {Lane, Objects} from './repository.js'

/** A smaller frame gains from being joined with others. */
const WORTH_KEEPING_BYTES = 64 * 1024

/**
 * Writes exactly these entries of a trusted repository into new packs. A frame that is wanted whole and matches its
 * checksum is copied unopened; from any other, each entry is verified and packed anew.
 */
export async function transferEntries(
  from: Objects,
  lanes: ReadonlyMap<ObjectId, Lane>,
  to: Packer,
  onFrame: (bytes: number) => Promise<void>,
): Promise<void> {
  const outstanding = new Set(lanes.keys())
  for await (const {frame, entries, whole} of from.parcels(lanes.keys())) {
    if (whole && frame.length >= WORTH_KEEPING_BYTES && frameIsIntact(frame)) {
      await to.addFrame(frame, entries)
    } else {
      const content = await frameContent(frame)
      for (const {id, type, offset, length} of entries) {
        const bytes = content.subarray(offset, offset + length)
        if (type === 'chunks') decodeChunkList(sha256, id, bytes)
        else verified(sha256, id, bytes)
        await to.add(id, bytes, type === 'chunks' ? 'lists' : lanes.get(id)!)
      }
    }
    for (const {id} of entries) outstanding.delete(id)
    await onFrame(frame.length)
  }
  for (const id of outstanding) throw missingObject(id)
}

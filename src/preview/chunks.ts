import type {Link, ObjectId} from '../format/id.js'
import {isChunked, readChunkLists} from '../objects/read-objects.js'
import {verifyChunkLists} from '../objects/verify-foreign.js'
import {type Control, Meter} from '../platform/control.js'
import {toArray} from '../platform/pipeline.js'
import type {Objects} from '../repository/objects.js'
import {readRange} from './read-range.js'
import type {PreviewSource} from './window.js'

const REMEMBERED_FILES = 16

/** The chunks of the files that were last verified whole. What they say is true of any repository. */
const verified = new Map<ObjectId, Iterable<Link>>()

/** The chunks of a file, for `readRange`. Only a trusted repository's list is verified; any other takes one pass over the file. */
export async function verifiedChunks(
  objects: Objects,
  file: Link,
  isTrusted: boolean,
  control: Control,
): Promise<Iterable<Link>> {
  if (!isChunked(file)) return [file]
  if (!isTrusted && verified.has(file.id)) return verified.get(file.id)!
  const lists = await readChunkLists(objects, [file])
  const chunks = lists.get(file.id)!
  if (isTrusted) return chunks
  await verifyChunkLists(objects, lists, new Meter(control, 'verifying', 'bytes', file.size))
  if (verified.set(file.id, chunks).size > REMEMBERED_FILES) verified.delete(verified.keys().next().value!)
  return chunks
}

/** A stored file, of which only the chunks that are asked for are read. */
export async function sourceOf(
  objects: Objects,
  file: Link,
  isTrusted: boolean,
  control: Control,
): Promise<PreviewSource> {
  const chunks = await verifiedChunks(objects, file, isTrusted, control)
  const meter = new Meter(control, 'verifying', 'bytes')
  const read = async (offset: number, length: number): Promise<Uint8Array> => {
    await meter.advance(length)
    return Buffer.concat(await toArray(readRange(objects, chunks, offset, offset + length)))
  }
  return {size: file.size, read}
}

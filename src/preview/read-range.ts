// Reads byte ranges of a stored file.
import type {Link} from '../format/id.js'
import {streamObjects} from '../objects/read-objects.js'
import type {Objects} from '../repository/objects.js'
import {LOOK_BACK_BYTES, type PreviewSource} from './window.js'

/**
 * Yields a file's bytes from `start` up to `end`. Only the chunks that hold them are read, each verified by its id, so the
 * list of `chunks` must itself be verified, as a store's is.
 */
export async function* readRange(
  objects: Objects,
  chunks: Iterable<Link>,
  start: number,
  end: number,
  windowBytes?: number,
): AsyncGenerator<Uint8Array> {
  const wanted: Link[] = []
  let [position, offset] = [0, 0]
  for (const chunk of chunks) {
    if (offset >= end) break
    offset += chunk.size
    if (offset <= start) position = offset
    else wanted.push(chunk)
  }
  for await (const {bytes} of streamObjects(objects, wanted, windowBytes)) {
    yield bytes.subarray(Math.max(0, start - position), end - position)
    position += bytes.length
  }
}

/**
 * Reads ranges of a file from one pass over its `pieces`, which begin at `start`. Memory is bounded, because a read may
 * step back by no more than LOOK_BACK_BYTES.
 */
export function readInOnePass(pieces: AsyncIterator<Uint8Array>, start = 0): PreviewSource['read'] {
  const held: Array<{at: number; bytes: Uint8Array}> = []
  let end = start
  return async (offset, length) => {
    while (end < offset + length) {
      const next = await pieces.next()
      if (next.done) break
      held.push({at: end, bytes: next.value})
      end += next.value.length
      while (held.length > 1 && held[1]!.at <= offset - LOOK_BACK_BYTES) held.shift()
    }
    const wanted = held.filter(({at}) => at < offset + length)
    return Buffer.concat(wanted.map(({at, bytes}) => bytes.subarray(Math.max(0, offset - at), offset + length - at)))
  }
}

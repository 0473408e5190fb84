import {ID_BYTES, type ObjectId} from '../format/id.js'
import type {PackEntry, PackFrame, StorageType} from '../format/storage/pack.js'
import {isRegrouped} from '../format/storage/regrouped.js'
import type {StoredEntry} from '../repository/objects.js'

/** Where an entry is, in enough detail to read it without its pack's table. */
export interface Location {
  pack: string
  frameOffset: number
  frameLength: number
  frameSize: number
  type: StorageType
  offset: number
  length: number
}

/** A frame to read, and the entries wanted from it. */
export interface FrameRequest {
  pack: string
  offset: number
  length: number
  entries: PackEntry[]
  whole: boolean
}

/** An entry's row in its pack's table, at its usual size. */
export const TABLE_ROW_BYTES = ID_BYTES + 3

export function locationOf(pack: string, frame: PackFrame, {type, offset, length}: PackEntry): Location {
  return {pack, frameOffset: frame.offset, frameLength: frame.length, frameSize: frame.size, type, offset, length}
}

export function describeLocation({pack, type, length, frameOffset, frameLength, frameSize}: Location): StoredEntry {
  const weight = TABLE_ROW_BYTES + (length && (length / frameSize) * frameLength)
  if (frameLength > frameSize || !isRegrouped(pack)) return {pack, type, length, weight}
  return {pack, type, length, weight, sharedFrame: {key: `${pack}:${frameOffset}`, length: frameLength}}
}

/** Groups entries so that each frame is read once, in the order that the frames are first needed. */
export function frameRequests(ids: Iterable<ObjectId>, locate: (id: ObjectId) => Location | undefined): FrameRequest[] {
  const requests = new Map<string, FrameRequest & {unwantedBytes: number}>()
  for (const id of new Set(ids)) {
    const location = locate(id)
    if (!location) continue
    const {pack, frameOffset, frameLength, frameSize, type, offset, length} = location
    const key = `${pack}:${frameOffset}`
    let request = requests.get(key)
    if (!request) {
      request = {pack, offset: frameOffset, length: frameLength, entries: [], whole: false, unwantedBytes: frameSize}
      requests.set(key, request)
    }
    request.entries.push({id, type, offset, length})
    request.unwantedBytes -= length
    request.whole = request.unwantedBytes === 0
  }
  return [...requests.values()]
}

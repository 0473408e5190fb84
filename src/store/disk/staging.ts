import {type FileHandle, open} from 'node:fs/promises'
import {toSfaError} from '../../base/error.js'
import {randomHex} from '../../compute/hash.js'
import type {ObjectId} from '../../format/id.js'
import {PACK_NAME_BYTES} from '../../format/storage/pack.js'
import {type Location, locationOf} from '../../objects/locations.js'
import {Packer, type PackOutput} from '../../objects/packer.js'
import {keepOwner} from '../../platform/disk.js'
import {Pipeline} from '../../platform/pipeline.js'
import type {FrameEncoder} from '../../repository/objects.js'
import type {PackFiles} from './pack-files.js'

/** How many finished packs may still be syncing while the next is written. */
const SYNCING = 2

/** The packs that a writer is filling in its scratch directory, which are no part of the store until it commits. */
export class Staging {
  readonly packer: Packer
  /** The finished packs, and where their entries are. */
  readonly packs: Array<{name: string; size: number}> = []
  readonly locations = new Map<ObjectId, Location>()
  readonly #syncing = new Pipeline(() => SYNCING)
  readonly #handles = new Set<FileHandle>()

  /** The packs' names start with `prefix`. */
  constructor(directory: () => Promise<PackFiles>, encoder?: FrameEncoder, prefix = '') {
    this.packer = new Packer(async () => this.#startPack(await directory(), prefix), encoder)
  }

  /** Once this resolves, everything added is in synced packs. */
  async flush(): Promise<void> {
    await this.packer.flush()
    await this.#syncing.drain()
  }

  /** Forgets the finished packs, which the store has taken over. */
  clear(): void {
    this.packs.length = 0
    this.locations.clear()
  }

  async close(): Promise<void> {
    await Promise.allSettled(Array.from(this.#handles, (handle) => handle.close()))
  }

  async #startPack(directory: PackFiles, prefix: string): Promise<PackOutput> {
    const name = prefix + randomHex(PACK_NAME_BYTES).slice(prefix.length)
    const path = directory.path(name)
    const fail = (error: unknown): never => {
      throw toSfaError(error, path)
    }
    const handle = await open(path, 'wx')
    this.#handles.add(handle)
    keepOwner(path)
    const sync = async (): Promise<void> => {
      await handle.datasync()
      this.#handles.delete(handle)
      await handle.close()
    }
    return {
      write: async (bytes) => {
        for (let done = 0; done < bytes.length;) done += (await handle.write(bytes, done).catch(fail)).bytesWritten
      },
      finish: async (frames, size) => {
        this.packs.push({name, size})
        for (const frame of frames) {
          for (const entry of frame.entries) this.locations.set(entry.id, locationOf(name, frame, entry))
        }
        await this.#syncing.add(sync().catch(fail))
      },
    }
  }
}

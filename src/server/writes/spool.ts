import {closeSync, write} from 'node:fs'
import {promisify} from 'node:util'
import {readFully} from '../../platform/disk.js'
import {inMemory, MAX_PACK_BYTES, type ReceivedPack} from '../../remote/http/protocol.js'
import {Budget} from '../http/budget.js'
import type {HttpExchange} from '../http/exchange.js'
import {PATIENCE_MS} from '../http/listen.js'

const IN_MEMORY_BYTES = 256 * 1024
const DISK_BYTES = 2 * 1024 * 1024 * 1024

/** Keeps uploads on the store's disk until they are verified, so that neither slow nor waiting ones take memory. */
export class Spool {
  readonly disk = new Budget(DISK_BYTES, PATIENCE_MS)

  /** Receives a request's body, which `use` may read until it returns. */
  async receive(exchange: HttpExchange, use: (pack: ReceivedPack) => Promise<void>): Promise<void> {
    const expected = exchange.expectedBytes(MAX_PACK_BYTES)
    if (expected <= IN_MEMORY_BYTES) return use(inMemory(await exchange.body(MAX_PACK_BYTES)))
    await exchange.reserve(expected, this.disk)
    const fd = exchange.repository.local!.openNamelessFile()
    try {
      await exchange.receive(MAX_PACK_BYTES, (piece) => writeAll(fd, piece))
      await use({
        size: exchange.noted.received,
        read: (offset, length) => readFully(fd, Buffer.allocUnsafe(length), offset),
      })
    } finally {
      closeSync(fd)
    }
  }
}

export async function writeAll(fd: number, bytes: Uint8Array): Promise<void> {
  for (let done = 0; done < bytes.length;) done += (await promisify(write)(fd, bytes, done)).bytesWritten
}

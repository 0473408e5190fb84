import {encodeJson} from '../format/json.js'
import {withTypeAndLength} from '../format/type-length.js'
import {memoryPacker} from '../objects/packer.js'
import {transferFrame} from '../objects/transfer.js'
import {Meter} from '../platform/control.js'
import {readObjectsSchema, RECORD} from '../remote/http/protocol.js'
import {type RequestContext, withObjects} from './calls.js'
import {HEARTBEAT_MS, type HttpExchange} from './http/exchange.js'
import {DOWNLOAD_BYTES} from './http/send-file.js'

/** A pack is sent once it has this much, which is mostly after one frame. A stalled client then holds little memory. */
const PACK_BYTES = 128 * 1024
/** What it takes to remember where one entry is. */
const BYTES_PER_ID = 300

/** Streams the requested entries as small packs. A stored frame may hold others' bytes, so it is sent only if wanted whole. */
export async function sendObjects(exchange: HttpExchange, context: RequestContext): Promise<void> {
  const {scope, ids} = await exchange.json(readObjectsSchema)
  await exchange.reserve(DOWNLOAD_BYTES + BYTES_PER_ID * ids.length)
  const send = (type: number, bytes: Uint8Array = new Uint8Array()): Promise<void> =>
    exchange.write(withTypeAndLength(type, bytes))
  exchange.response.setHeader('content-type', 'application/octet-stream')
  const heartbeat = setInterval(() => void send(RECORD.alive).catch(() => undefined), HEARTBEAT_MS)
  try {
    await withObjects(scope, context, async (objects) => {
      const packer = memoryPacker(PACK_BYTES, (pack, _, release) => send(RECORD.pack, pack).then(release))
      const meter = new Meter(context.control, 'sending', 'bytes')
      for await (const frameRead of objects.readFrames(ids)) {
        await transferFrame(frameRead, () => 'content', packer, {trusted: true})
        await meter.advance(frameRead.frame.length)
      }
      await packer.flush()
    })
    await send(RECORD.end)
  } catch (error) {
    if (!exchange.response.headersSent) throw error
    await send(RECORD.error, encodeJson(exchange.describe(error)))
  } finally {
    clearInterval(heartbeat)
  }
  exchange.response.end()
}

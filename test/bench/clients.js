// The thread that plays a server's clients, each with connections of its own.
import {strictEqual} from 'node:assert'
import {randomBytes} from 'node:crypto'
import {workerData} from 'node:worker_threads'
import {cat, openRemote, push} from 'sfa'

const {url, token, mebibytes, rounds, small = 0, large = 0, pulling = 0} = workerData
const MIB = 1024 * 1024

async function* random(pieces, bytes) {
  while (pieces-- > 0) yield randomBytes(bytes)
}

async function pullLarge(remote) {
  let size = 0
  for await (const bytes of cat(remote, 'large:weights.bin')) size += bytes.length
  strictEqual(size, mebibytes * MIB)
}

const jobs = [
  ...Array(small).fill((remote, name) => push(remote, random(1, 2000), {name})),
  ...Array(large).fill((remote, name) => push(remote, random(mebibytes, MIB), {name, threads: 1})),
  ...Array(pulling).fill(pullLarge),
]
await Promise.all(
  jobs.map(async (job, client) => {
    const remote = await openRemote(url, {token})
    for (let round = 0; round < rounds; round++) await job(remote, `client-${client}`)
    await remote.close()
  }),
)

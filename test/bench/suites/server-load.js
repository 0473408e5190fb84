// A server's memory, and the time of its pages, while many clients upload and download.
import {once} from 'node:events'
import {get} from 'node:http'
import {join} from 'node:path'
import {setTimeout} from 'node:timers/promises'
import {Worker} from 'node:worker_threads'
import {median} from '../measure.js'
import {atMost, megabytes, section, table} from '../report.js'
import {sfa, startServer} from '../server.js'
import {writeLargeFile} from '../large-data.js'

const FILE_MIB = 16
const PAGES = ['', 'artifact?ref=large', 'pins']
const PAUSE_MS = 20

/** How many clients do what, and how many times each. */
const LOADS = {
  '32 clients push small artifacts': {small: 32, rounds: 10},
  '32 clients push 16 MiB, and 32 pull it': {large: 32, pulling: 32, rounds: 3},
  '32 clients push 16 MiB, and 64 downloads stall': {large: 32, stalled: 64, rounds: 1},
}

export async function serverLoad({scratch}) {
  const source = join(scratch, 'large')
  writeLargeFile(source, FILE_MIB)
  const results = []
  for (const [name, load] of Object.entries(LOADS)) {
    console.error(name)
    const store = join(scratch, `store-${results.length}`)
    sfa(store, ['push', source, '--name', 'large'])
    const server = await startServer(store)
    results.push({name, ...(await underLoad(server, load).finally(server.stop))})
  }
  const rows = results.map(({name, seconds, memory, times}) => [
    name,
    seconds.toFixed(1),
    megabytes(memory),
    ...[median(times), Math.max(...times)].map((ms) => ms.toFixed(0)),
  ])
  return {
    sections: [
      section('A server under load', table(['Load', 'Seconds', 'Peak MB', 'A page, median ms', 'Slowest ms'], rows)),
    ],
    targets: results.flatMap(({name, memory, times}) => [
      atMost(`${name}: MB`, 500, memory / 1e6),
      atMost(`${name}: the slowest page, in ms`, 1000, Math.max(...times)),
    ]),
  }
}

/** The clients run on another thread, so that they do not hold up the timing. */
async function underLoad({url, token, time, memory}, load) {
  for (const page of PAGES) await time(page)
  const options = {headers: {authorization: `Bearer ${token}`}, agent: false}
  const stalled = Array.from({length: load.stalled ?? 0}, () =>
    get(`${url}/v1/files/large:weights.bin`, options).on('error', () => undefined),
  )
  await Promise.all(stalled.map((request) => once(request, 'response')))
  const [started, times] = [performance.now(), []]
  const clients = new Worker(new URL('../clients.js', import.meta.url), {
    workerData: {url, token, mebibytes: FILE_MIB, ...load},
  })
  const ended = once(clients, 'exit')
  for (; !(await Promise.race([ended, setTimeout(PAUSE_MS)]));)
    times.push((await time(PAGES[times.length % PAGES.length])).ms)
  const result = {seconds: (performance.now() - started) / 1000, memory: memory(), times}
  for (const request of stalled) request.destroy()
  return result
}

import {once} from 'node:events'
import {readFileSync} from 'node:fs'
import {request} from 'node:http'
import {connect as dial} from 'node:net'
import {createToken, listTokens, verify} from 'sfa'
import * as assert from 'uvu/assert'
import {MiB} from '../support/artifacts.js'
import {noise, sha256} from '../support/disk.js'
import {suite} from '../support/suite.js'
import {workspace} from '../support/workspace.js'
import {connect, eventually, put, read, startServer, versionsOf, without} from './site.js'

const test = suite('a server under load')

async function started(t, rights, options) {
  const w = workspace(t)
  const served = await w.open('served')
  await put(served, 'large', noise(24 * MiB))
  const {token} = await createToken(served, rights)
  const server = await startServer(w, [], options)
  const headers = {authorization: `Bearer ${token}`}
  return {
    ...{...w, ...server, served, token},
    remote: await connect(t, server.url, {token, retries: 4}),
    get: (path) => fetch(server.url + path, {headers}),
    /** Starts a download, and reads nothing of it. */
    async stall() {
      const sent = request(`${server.url}/v1/files/large`, {headers, agent: false}).end()
      t.after(() => sent.destroy())
      return (await once(sent, 'response'))[0].on('error', () => undefined)
    },
  }
}

test('under a limit of 256 files, idle connections make way, and too many requests get 503 with Retry-After', async (t) => {
  const w = await started(t, {admin: true}, {prefix: ['sh', '-c', 'ulimit -n 256 && exec "$@"', 'sh']})
  const idle = Array.from({length: 300}, () => dial(new URL(w.url).port, '127.0.0.1').on('error', () => undefined))
  t.after(() => idle.forEach((socket) => socket.destroy()))
  await Promise.all(idle.map((socket) => once(socket, 'connect')))
  assert.is((await read(w.remote, 'large')).length, 24 * MiB)
  await Promise.all(Array.from({length: 32}, (_, n) => put(w.remote, `n${n}`, noise(MiB, n))))

  const replies = []
  while (replies.length < 80) replies.push(await w.stall())
  assert.equal(
    [...new Set(replies.map(({statusCode, headers}) => `${statusCode} ${headers['retry-after']}`))],
    ['200 undefined', '503 1'],
  )
  for (const reply of replies) reply.destroy()
  assert.is((await versionsOf(w.remote)).length, 33)
})

test('stalled downloads stay within the memory budget, and a further one waits for room', async (t) => {
  const w = await started(t, {admin: true})
  const stalled = await Promise.all(Array.from({length: 85}, w.stall))
  const reserved = async () =>
    Number(/^sfa_memory_reserved_bytes (\d+)/m.exec(await (await w.get('/metrics')).text())[1])
  assert.is(await reserved(), 255 * MiB)
  assert.is((await w.get('/')).status, 200)
  const refused = await w.stall()
  assert.equal([refused.statusCode, refused.headers['retry-after']], [503, '1'])
  const waiting = w.stall()
  stalled.pop().destroy()
  assert.is((await waiting).statusCode, 200)
  for (const reply of [...stalled, await waiting]) reply.destroy()
  await eventually(async () => (await reserved()) === 0)
})

test('a kill in the middle of an upload costs the token nothing', async (t) => {
  const w = await started(t, {write: ['*'], maxBytes: 3 * MiB})
  const write = await w.remote.begin()
  for (const bytes of Array.from({length: 40}, (_, n) => noise(60_000, n)))
    await write.add(sha256(bytes), bytes, 'content')
  await write.flush()
  w.child.kill('SIGKILL')
  await w.done
  assert.is((await listTokens(w.served)).tokens[0].usedBytes, 0)
  await put(await connect(t, (await startServer(w)).url, {token: w.token}), 'a', noise(2 * MiB, 1))
})

test(
  'writers share syncs, and none of those is on the thread that answers requests',
  async (t) => {
    const trace = workspace(t).path('trace')
    const prefix = [
      'strace',
      '-f',
      '--seccomp-bpf',
      '-y',
      '-o',
      trace,
      '-e',
      'trace=fsync,fdatasync,msync,listen',
      '-e',
      'inject=fdatasync:delay_exit=20000',
    ]
    const w = await started(t, {admin: true}, {prefix})
    const [, mainThread] = await eventually(() => /^(\d+) +listen/m.exec(readFileSync(trace, 'utf8')))
    t.after(() => process.kill(Number(mainThread), 'SIGTERM'))
    await put(w.remote, 'first')
    const before = readFileSync(trace, 'utf8').length
    await Promise.all(Array.from({length: 32}, (_, n) => put(w.remote, `n${n}`)))
    const syncs = readFileSync(trace, 'utf8').slice(before).split('\n')
    assert.equal(
      syncs.filter((line) => line.startsWith(`${mainThread} `)),
      [],
    )
    const ofJournal = syncs.filter((line) => line.includes('/journal>')).length
    assert.ok(ofJournal > 0 && ofJournal < 32, `${ofJournal} syncs`)
    assert.equal([(await versionsOf(w.served)).length, (await verify(w.served)).ok], [34, true])
  },
  {skip: without('strace')},
)

test.run()

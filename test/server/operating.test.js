import {readFileSync, truncateSync} from 'node:fs'
import {createToken, serve} from 'sfa'
import * as assert from 'uvu/assert'
import {noise} from '../support/disk.js'
import {fill, noSmallDisk, smallDisk} from '../support/mounts.js'
import {suite} from '../support/suite.js'
import {fails, workspace} from '../support/workspace.js'
import {connect, eventually, put, read, servedWorkspace, startServer, versionsOf, withoutLog} from './site.js'

const test = suite('operating a server')
const bearer = (token) => ({headers: {authorization: `Bearer ${token}`}})

test("the command logs each request as one line of JSON, with the token's id", async (t) => {
  const w = workspace(t)
  const served = await w.open('served')
  await put(served, 'a', 'content')
  const {token, id} = await createToken(served, {read: ['a']})
  const {child, done, url} = await startServer(w)
  for (const path of ['a?x=1', 'b%0A%1B']) await (await fetch(`${url}/v1/files/${path}`, bearer(token))).text()
  await (await fetch(`${url}/v1/files/a`)).text()
  child.kill('SIGTERM')
  const {stderr} = await done
  const lines = stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  assert.equal(
    lines.map(({method, path, status, token, error}) => [method, path, status, token, error]),
    [
      ['GET', '/v1/files/a', 200, id, undefined],
      ['GET', '/v1/files/b%0A%1B', 400, id, 'usage'],
      ['GET', '/v1/files/a', 401, null, 'unauthorized'],
    ],
  )
  assert.ok(
    lines.every(
      ({time, ms, sent, client, complete}) =>
        Date.parse(time) && ms >= 0 && sent > 0 && client === '127.0.0.1' && complete,
    ),
  )
  assert.not.match(stderr, token.slice(-43))
})

test('metrics are for an admin, and count requests by route', async (t) => {
  const w = await servedWorkspace(t)
  await put(w.remote, 'secret-name')
  const {token} = await w.client({read: ['**']})
  for (const name of ['secret-name', 'secret-name', 'absent'])
    await (await fetch(`${w.url}/v1/files/${name}`, bearer(token))).text()
  assert.equal(
    [(await fetch(`${w.url}/metrics`)).status, (await fetch(`${w.url}/metrics`, bearer(token))).status],
    [401, 403],
  )
  const reply = await fetch(`${w.url}/metrics`, bearer(w.admin))
  const text = await reply.text()
  assert.match(reply.headers.get('content-type'), /^text\/plain; version=0\.0\.4/)
  for (const line of [
    'sfa_http_requests_total{route="/v1/files/*",method="GET",status="200"} 2',
    'sfa_http_errors_total{code="not-found"} 1',
    'sfa_store_writable 1',
    'sfa_open_writes 0',
  ])
    assert.ok(text.split('\n').includes(line), line)
  assert.not.match(text, 'secret-name')
  const manual = readFileSync(new URL('../../docs/running-a-server.md', import.meta.url), 'utf8')
  for (const [, name] of text.matchAll(/^# TYPE (\w+)/gm)) assert.match(manual, `\`${name}\``)
})

test('gc on a schedule removes what has expired or does not fit, and spares pins', async (t) => {
  const w = await servedWorkspace(t, () => ({gcEvery: 100, maxSize: 250_000}))
  await put(w.remote, 'pinned', noise(100_000, 1), {pin: 'kept'})
  await put(w.remote, 'expired', 'x', {ttl: 0})
  for (const n of [2, 3]) await put(w.remote, `build-${n}`, noise(100_000, n))
  const runs = () => w.log.filter(({event}) => event === 'gc')
  await eventually(() => runs().reduce((sum, {removed}) => sum + removed, 0) === 2)
  assert.equal(await versionsOf(w.remote), ['build-3@1', 'pinned@1'])
  assert.ok(runs().every(({ok}) => ok))
  for (const options of [{maxSize: 1}, {gcEvery: 0}])
    await fails('usage', serve(w.served, {listen: '127.0.0.1:0', ...options}))
})

test(
  'the health check fails while the disk is full',
  async (t) => {
    const disk = smallDisk(t, 4_000_000)
    const store = await workspace(t).open('', {path: `${disk}/store`})
    await createToken(store, {admin: true})
    const warnings = []
    const {url, close} = await serve(store, {listen: '127.0.0.1:0', onWarning: (warning) => warnings.push(warning)})
    t.after(close)
    const health = async () => (await fetch(`${url}/health`)).status
    const filler = fill(disk)
    assert.equal([await health(), await health(), warnings.length], [503, 503, 1])
    truncateSync(filler)
    assert.is(await health(), 200)
  },
  {skip: noSmallDisk},
)

test('a server whose index is cut short says why, and comes back at the same address', async (t) => {
  const w = workspace(t)
  const token = (await w.sfa(['token', 'create', '--root', 'served', '--admin'])).stdout.trim()
  const {child, done, url} = await startServer(w)
  const remote = await connect(t, url, {token, retries: 8})
  await put(remote, 'a', 'before')
  truncateSync(w.path('served/index/data.mdb'), 0)
  assert.is(String(await read(remote, 'a')), 'before')
  await put(remote, 'a', 'after')
  child.kill('SIGTERM')
  const {status, stdout, stderr} = await done
  assert.equal([status, stdout], [0, `Listening on ${url}\n`])
  assert.match(withoutLog(stderr), /^warning: The server was ended by SIGBUS\. The store's index/)
})

test('killing the command frees its port', async (t) => {
  const w = workspace(t)
  const {child, done, url} = await startServer(w)
  child.kill('SIGKILL')
  await done
  assert.not(await fetch(`${url}/health`).catch(() => false))
})

test.run()

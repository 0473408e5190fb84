import {execFile} from 'node:child_process'
import {once} from 'node:events'
import {chmodSync, readFileSync} from 'node:fs'
import {request} from 'node:http'
import {text} from 'node:stream/consumers'
import {setTimeout} from 'node:timers/promises'
import {promisify} from 'node:util'
import {createToken, push, serve} from 'sfa'
import * as assert from 'uvu/assert'
import {MAX_JSON_BYTES, MAX_PACK_BYTES} from '#src/remote/http/protocol.js'
import {noise, sha256} from '../support/disk.js'
import {asStranger, noStranger} from '../support/stranger.js'
import {suite} from '../support/suite.js'
import {fails, workspace} from '../support/workspace.js'
import {put, servedWorkspace, startServer, without, withoutLog} from './site.js'

const test = suite('serve')
const run = promisify(execFile)
const bearer = (token) => ({authorization: `Bearer ${token}`})

test('only the health route answers without a token', async (t) => {
  const w = await servedWorkspace(t)
  assert.equal(await (await fetch(`${w.url}/health`)).json(), {ok: true})
  for (const path of ['/', '/v1/files/a', `/v1/files/a?token=${w.admin}`]) {
    const {status, headers} = await fetch(w.url + path)
    assert.equal([status, headers.get('www-authenticate')], [401, 'Bearer'])
  }
})

test('bad routes and bodies get a named refusal', async (t) => {
  const {post, call} = await (await servedWorkspace(t)).client({admin: true})
  const pack = async () => `writes/pack/${(await call('writes/begin', {bases: []})).result}`
  for (const [route, body, status, code] of [
    ['constructor', '{}', 404, 'not-found'],
    ['%ff', '{}', 400, 'usage'],
    ['refs/read', '{', 400, 'usage'],
    ['refs/read', '{"key":1}', 400, 'usage'],
    [await pack(), '', 422, 'corrupt'],
    [await pack(), noise(1000), 422, 'corrupt'],
  ]) {
    const reply = await post(route, body)
    assert.equal([route, reply.status, (await reply.json()).error.code], [route, status, code])
  }
})

test('a request that is too large is refused, whether or not it announces its size', async (t) => {
  const w = await servedWorkspace(t)
  const {token, call} = await w.client({write: ['a']})
  const {result: write} = await call('writes/begin', {bases: []})
  for (const [route, headers, body] of [
    ['refs/read', {'content-length': MAX_JSON_BYTES + 1}, '{'],
    [`writes/pack/${write}`, {'content-length': MAX_PACK_BYTES + 1}, 'x'],
    ['refs/read', {}, Buffer.alloc(MAX_JSON_BYTES + 1, ' ')],
  ]) {
    const sent = request(`${w.url}/v1/${route}`, {method: 'POST', headers: {...bearer(token), ...headers}})
    sent.write(body)
    const [reply] = await once(sent, 'response')
    assert.equal([reply.statusCode, JSON.parse(await text(reply)).error.code], [413, 'limit-exceeded'])
    sent.destroy()
  }
})

test('the file route serves ranges and HEAD, within the scope', async (t) => {
  const w = await servedWorkspace(t)
  const large = noise(700_000)
  await push(w.served, w.tree('app', {'sub/large': large, empty: '', small: '0123456789'}))
  const secret = await put(w.served, 'secret')
  const {token} = await w.client({read: ['app']})
  const get = (ref, headers, method) =>
    fetch(`${w.url}/v1/files/${ref}`, {method, headers: {...bearer(token), ...headers}})
  for (const [range, start, end] of [
    ['0-0', 0, 0],
    ['100000-450000', 100_000, 450_000],
    ['699999-', 699_999, 699_999],
    ['-5', 699_995, 699_999],
    ['5-9999999', 5, 699_999],
  ]) {
    const reply = await get('app:sub/large', {range: `bytes=${range}`})
    assert.equal([reply.status, reply.headers.get('content-range')], [206, `bytes ${start}-${end}/700000`], range)
    assert.is(sha256(await reply.bytes()), sha256(large.subarray(start, end + 1)))
  }
  assert.is(await (await get('app@1:small', {range: 'bytes=2-4'})).text(), '234')
  assert.is(await (await get('app:small', {range: 'bytes=2-4', 'if-range': '"old"'})).text(), '0123456789')
  assert.is((await get('app:small', {range: 'bytes=10-'})).status, 416)
  const {headers} = await get('app:sub/large', {}, 'HEAD')
  assert.equal([headers.get('content-length'), headers.get('etag')], ['700000', `"${sha256(large)}"`])
  const statuses = {'app:empty': 200, 'app:absent': 404, 'app:sub': 400, secret: 403, absent: 403, [secret.id]: 404}
  for (const [ref, status] of Object.entries(statuses)) assert.is((await get(ref)).status, status, ref)
})

test('the file route follows RFC 9110 on If-None-Match, other units of range, and other methods', async (t) => {
  const w = await servedWorkspace(t)
  await put(w.served, 'log', 'short')
  const ask = (headers, method) => fetch(`${w.url}/v1/files/log`, {method, headers: {...bearer(w.admin), ...headers}})
  const etag = `"${sha256('short')}"`
  for (const tags of [etag, `W/${etag}`, `"other", ${etag}`, '*']) {
    const reply = await ask({'if-none-match': tags})
    assert.equal([reply.status, reply.headers.get('etag'), await reply.text()], [304, etag, ''], tags)
  }
  for (const headers of [{'if-none-match': '"other"'}, {range: 'items=1-2'}, {range: 'items=9-10'}]) {
    const reply = await ask(headers)
    assert.equal([reply.status, await reply.text()], [200, 'short'])
  }
  for (const method of ['PUT', 'POST', 'DELETE']) {
    const reply = await ask({}, method)
    assert.equal([reply.status, reply.headers.get('allow')], [405, 'GET, HEAD'])
  }
})

test('a range of more last bytes than a file has is the whole file', async (t) => {
  const w = await servedWorkspace(t)
  await put(w.served, 'log', 'short')
  const reply = await fetch(`${w.url}/v1/files/log`, {headers: {...bearer(w.admin), range: 'bytes=-1000'}})
  assert.equal([reply.ok, await reply.text()], [true, 'short'])
})

test(
  'curl downloads a file with a token, and resumes',
  async (t) => {
    const w = await servedWorkspace(t)
    const content = noise(500_000)
    await push(w.served, w.tree('app', {'é 100%.bin': content}), {name: 'web/app', pin: 'release'})
    const url = `${w.url}/v1/files/pin/release:${encodeURIComponent('é 100%.bin')}`
    const curl = (...args) =>
      run('curl', ['-q', '-fsS', '-H', `Authorization: Bearer ${w.admin}`, '-o', w.path('out'), ...args, url])
    await curl('--range', '0-123456')
    assert.is(readFileSync(w.path('out')).length, 123_457)
    await curl('--continue-at', '-')
    assert.is(sha256(readFileSync(w.path('out'))), sha256(content))
  },
  {skip: without('curl')},
)

test('a bad address, a taken port and half of a TLS pair are refused', async (t) => {
  const w = await servedWorkspace(t)
  const listen = '127.0.0.1:0'
  for (const options of [{listen: '127.0.0.1'}, {listen: '127.0.0.1:65536'}, {listen, cert: w.path('absent')}]) {
    await fails('usage', serve(w.served, options))
  }
  assert.match((await fails('io', serve(w.served, {listen: new URL(w.url).host}))).message, /in use/)
})

test(
  'the health check fails if the store or one of its files cannot be written',
  async (t) => {
    const w = workspace(t)
    await w.sfa(['token', 'create', '--root', 'served', '--admin'])
    const {url} = await startServer(w, [], asStranger(w))
    const health = async () => (await fetch(`${url}/health`)).status
    assert.is(await health(), 200)
    chmodSync(w.path('served/journal'), 0o400)
    assert.is(await health(), 503)
    chmodSync(w.path('served/journal'), 0o600)
    assert.is(await health(), 200)
    chmodSync(w.path('served'), 0o500)
    t.after(() => chmodSync(w.path('served'), 0o700))
    assert.is(await health(), 503)
  },
  {skip: noStranger},
)

test('on SIGTERM the server finishes a request under way, and exits 0', async (t) => {
  const w = workspace(t)
  const {token} = await createToken(await w.open('served'), {admin: true})
  const {child, done, url} = await startServer(w)
  const sent = request(`${url}/v1/refs/read`, {method: 'POST', headers: {...bearer(token), expect: '100-continue'}})
  await once(sent, 'continue')
  child.kill('SIGTERM')
  while (await fetch(`${url}/health`).catch(() => false)) await setTimeout(20)
  const [reply] = await once(sent.end('{"key":"a"}'), 'response')
  assert.equal(JSON.parse(await text(reply)), {result: null})
  const {status, stderr} = await done
  assert.equal([status, withoutLog(stderr)], [0, ''])
})

test(
  'with TLS, a client needs to trust the certificate',
  async (t) => {
    const w = workspace(t)
    const subject = '-subj /CN=sfa -addext subjectAltName=IP:127.0.0.1'
    const args = `req -x509 -newkey rsa:2048 -nodes -days 1 -keyout key.pem -out cert.pem ${subject}`
    await run('openssl', args.split(' '), {cwd: w.path()})
    const served = await w.open('served')
    await put(served, 'a', 'over TLS')
    const {token} = await createToken(served, {read: ['a']})
    const {url} = await startServer(w, ['--cert', 'cert.pem', '--key', 'key.pem'])
    assert.match(url, /^https:/)
    const env = {SFA_REMOTE: url, SFA_TOKEN: token}
    const refused = await w.sfa(['cat', 'a'], {env})
    assert.equal([refused.status, refused.stdout], [6, ''])
    assert.match(refused.stderr, 'NODE_EXTRA_CA_CERTS')
    const trusting = await w.sfa(['cat', 'a'], {env: {...env, NODE_EXTRA_CA_CERTS: w.path('cert.pem')}})
    assert.equal([trusting.status, trusting.stdout], [0, 'over TLS'])
  },
  {skip: without('openssl')},
)

test.run()

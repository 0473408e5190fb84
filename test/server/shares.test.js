import {once} from 'node:events'
import {readFileSync, symlinkSync} from 'node:fs'
import {request} from 'node:http'
import {gc, pin, push, remove, revokeToken, share, unshare} from 'sfa'
import * as assert from 'uvu/assert'
import {Redactor} from '#src/redaction/redactor.js'
import {HOUR} from '../support/artifacts.js'
import {moveClock} from '../support/clock.js'
import {suite} from '../support/suite.js'
import {fails} from '../support/workspace.js'
import {put, servedWorkspace} from './site.js'

const test = suite('share links')
const textAt = async (url) => (await fetch(url)).text()
const statusAt = async (url) => (await fetch(url)).status

/** Sends a path as it is, where `fetch` would first resolve its dots. */
async function statusOfRaw(url, rest) {
  const {hostname, port, pathname} = new URL(url)
  const [reply] = await once(request({hostname, port, path: pathname + rest}).end(), 'response')
  return reply.resume().statusCode
}

test('a link reaches its own version and path, and nothing beside or above them', async (t) => {
  const w = await servedWorkspace(t)
  const root = w.tree('app', {
    'report/index.html': 'index',
    'report/sub/a b.txt': 'inner',
    'report-2/x': 'beside',
    secret: 'above',
  })
  symlinkSync('../secret', `${root}/report/link`)
  await push(w.served, root)
  const [directory, file] = [await share(w.remote, 'app:report'), await share(w.remote, 'app:report/sub/a b.txt')]
  await push(w.served, w.tree('later', {'report/index.html': 'later'}), {name: 'app'})
  await w.restart()

  assert.match(directory.url, /\/$/)
  assert.equal(
    await Promise.all(
      [directory.url, directory.url.slice(0, -1), `${directory.url}sub/a%20b.txt`, file.url].map(textAt),
    ),
    ['index', 'index', 'inner', 'inner'],
  )
  assert.match(await textAt(`${directory.url}sub`), 'href="./a%20b.txt"')
  for (const rest of [
    '../secret',
    '%2e%2e/secret',
    '..%2fsecret',
    'sub/../../secret',
    '/secret',
    '../report-2/x',
    'link',
    'link/',
    '%00',
  ])
    assert.is(await statusOfRaw(directory.url, rest), 404, rest)
  for (const rest of ['index.html', '../index.html', 'a%20b.txt/../../index.html'])
    assert.is(await statusOfRaw(new URL('./', file.url), rest), 404, rest)

  const secret = new URL(directory.url).pathname.split('/')[2]
  assert.is(
    await statusAt(
      directory.url.replace(
        secret,
        secret.replace(/.$/, (digit) => (digit === '0' ? '1' : '0')),
      ),
    ),
    404,
  )
  assert.is((await fetch(`${w.url}/v1/files/app:secret`, {headers: {authorization: `Bearer ${secret}`}})).status, 401)
  assert.is(await statusAt(directory.url.replace('/share/', '//mistyped/')), 404)
  for (const kept of [JSON.stringify(w.log), readFileSync(w.path('served/journal'), 'latin1')])
    assert.not.match(kept, secret.slice(-48))
  assert.not.match(new Redactor().redact(`See ${directory.url}`), secret.slice(-48))
  assert.ok(w.log.some((entry) => entry.share === directory.id))
})

test('a link ends with unshare, its token, its version and its time', async (t) => {
  const w = await servedWorkspace(t)
  let ahead = 0
  t.after(moveClock(() => ahead))
  const endings = [
    ({remote}, {id}) => unshare(remote, id),
    (_, {url}) => unshare(w.remote, url),
    ({id}) => revokeToken(w.served, id),
    (_, {version}) => remove(w.served, `a@${version}`).then(() => gc(w.served)),
    () => (ahead = 2 * HOUR),
  ]
  for (const end of endings) {
    await put(w.served, 'a')
    const client = await w.client({read: ['a']})
    const link = await share(client.remote, 'a', {ttl: HOUR})
    assert.is(await textAt(link.url), 'a')
    await end(client, link)
    assert.is(await statusAt(link.url), 404)
    assert.equal(await w.remote.shares.list(), [])
  }
})

test('a link says when it really ends: after a week, or sooner with its token or its version', async (t) => {
  const w = await servedWorkspace(t)
  await put(w.served, 'a')
  const brief = await put(w.served, 'brief', 'b', {ttl: 2 * HOUR})
  const hoursOf = ({expiresAt}) => Math.round((Date.parse(expiresAt) - Date.now()) / HOUR)
  assert.is(hoursOf(await share(w.remote, 'a')), 168)
  assert.is(hoursOf(await share((await w.client({read: ['a'], ttl: HOUR})).remote, 'a')), 1)
  assert.is((await share(w.remote, 'brief')).expiresAt, brief.expiresAt)
})

test('a version whose ttl has passed can be shared only while something keeps it', async (t) => {
  const w = await servedWorkspace(t)
  await put(w.served, 'a', 'earlier', {ttl: 0})
  await fails('expired', share(w.remote, 'a@1'))
  await pin(w.served, 'a@1', {as: 'live'})
  await put(w.served, 'a', 'later', {pin: 'live', force: true})
  assert.is(await textAt((await share(w.remote, 'a@1')).url), 'earlier')
})

test('sharing needs a server and the right to read, and a token ends only its own links', async (t) => {
  const w = await servedWorkspace(t)
  await put(w.served, 'a')
  await fails('usage', share(w.served, 'a'))
  await fails('not-found', share(w.remote, 'a:absent'))
  await fails('unauthorized', share((await w.client({write: ['a']})).remote, 'a'))
  const {id, url} = await share(w.remote, 'a')
  await fails('not-found', unshare((await w.client({read: ['**']})).remote, id))
  assert.is(await statusAt(url), 200)
})

test.run()

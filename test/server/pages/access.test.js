import {writeFileSync} from 'node:fs'
import {request} from 'node:http'
import {once} from 'node:events'
import {browse, listPins, logPin, push, revokeToken} from 'sfa'
import * as assert from 'uvu/assert'
import {rawPath} from '../../support/artifacts.js'
import {suite} from '../../support/suite.js'
import {fails} from '../../support/workspace.js'
import {eventually, put, REPOSITORIES, servedWorkspace} from '../site.js'
import {firstWords, visitor} from './visitor.js'

const test = suite('who sees and changes what on the pages')
const pinsOf = async (store) => (await listPins(store)).pins.map(({label, version}) => `${label} ${version}`)

test('a page asks for a token, and leads back to its own address and to no other site', async (t) => {
  const w = await servedWorkspace(t)
  const {get, post} = await visitor(w.url)
  const asked = await get('artifact?ref=a@1')
  assert.equal([asked.status, /name="next" value="([^"]*)"/.exec(asked.html)[1]], [401, 'artifact?ref=a@1'])
  const wrong = await post('sign-in', {token: `${w.admin.slice(0, -2)}xx`})
  assert.equal(
    [wrong.status, wrong.headers.get('set-cookie'), wrong.html.includes(w.admin.slice(20, -2))],
    [401, null, false],
  )
  for (const [next, location] of [
    ['artifact?ref=a@1', './artifact?ref=a@1'],
    ['//example.invalid', './'],
    ['/\\example.invalid', './'],
    ['a\r\nb: c', './'],
  ]) {
    const {status, headers} = await post('sign-in', {token: ` ${w.admin}\r\n`, next})
    assert.equal([status, headers.get('location')], [303, location])
    assert.match(headers.get('set-cookie'), /HttpOnly; SameSite=Lax/)
    assert.not.match(headers.get('set-cookie'), w.admin.slice(-43))
  }
})

test('a token sees only what it may read, on every page', async (t) => {
  const w = await servedWorkspace(t)
  await put(w.served, 'open/a', 'open')
  const hidden = await put(w.served, 'hidden/b', 'classified', {pin: 'hidden-pin', labels: {team: 'x'}})
  const {get} = await visitor(w.url, (await w.client({read: ['open/**'], write: ['hidden/**']})).token)
  assert.equal(firstWords(await get('')), ['open/a@1'])
  for (const page of ['?label=team%3Dx', '?name=b', '?name=**', 'pins', 'tasks', 'links'])
    assert.not.match((await get(page)).html, 'hidden/b')
  for (const ref of ['hidden/b', 'hidden/b@1', 'pin/hidden-pin', hidden.id]) {
    for (const page of [`artifact?ref=${ref}`, `download?ref=${ref}`, `compare?from=open/a&to=${ref}`]) {
      const {status, html} = await get(page)
      assert.equal([status, html.includes('classified')], [403, false], page)
    }
  }
  for (const page of ['storage', 'pins?label=hidden-pin', 'task?name=hidden'])
    assert.is((await get(page)).status, 403, page)
})

test('a token for a pin alone can look at its target, and notices that the pin has moved', async (t) => {
  const w = await servedWorkspace(t)
  await push(w.served, w.tree('one', {'a.txt': 'first'}), {name: 'app', pin: 'prod'})
  const {get} = await visitor(w.url, (await w.client({read: ['pin/prod']})).token)
  const version = await get((await get('pins')).link('pin/prod'))
  const file = await get(version.link('a.txt'))
  assert.is((await get(file.link('Download'))).html, 'first')
  await push(w.served, w.tree('two', {'a.txt': 'second'}), {name: 'app', pin: 'prod', force: true})
  assert.is((await get(file.link('Download'))).status, 409)
})

test('a sign-in ends with its token and on signing out, and so do its links to content, which reach one version', async (t) => {
  const w = await servedWorkspace(t)
  await push(w.served, w.tree('report', {'index.html': '<p>mine', 'a.css': 'p{}'}))
  for (const end of [({id}) => revokeToken(w.served, id), (_, {post}) => post('sign-out')]) {
    const client = await w.client({read: ['**']})
    const own = await visitor(w.url, client.token)
    const content = (await own.get('artifact?ref=report&path=index.html')).source()
    const reply = await fetch(content)
    assert.is(await reply.text(), '<p>mine')
    assert.match(reply.headers.get('content-security-policy'), /^sandbox (?!.*allow-same-origin)/)
    assert.is((await fetch(new URL('a.css', content))).headers.get('content-type'), 'text/css; charset=utf-8')
    await end(client, own)
    assert.equal([(await own.get('')).status, (await fetch(content)).status], [401, 404])
  }
})

test('a form changes nothing without its key, from another site, or beyond the rights of the token', async (t) => {
  const w = await servedWorkspace(t)
  await put(w.served, 'a', '1')
  const second = await put(w.served, 'a', '2')
  const client = await w.client({read: ['**'], write: ['pin/qa/*']})
  const [admin, writer] = [await visitor(w.url, w.admin), await visitor(w.url, client.token)]
  for (const [fields, headers] of [
    [{key: ''}],
    [{key: 'f'.repeat(32)}],
    [{}, {'sec-fetch-site': 'same-site'}],
    [{}, {origin: 'http://example.invalid'}],
    [{}, {origin: 'null'}],
  ])
    assert.is((await admin.post('pin?ref=a@1', {label: 'x', ...fields}, headers)).status, 403)
  assert.is((await admin.post('sign-in', {token: w.admin}, {'sec-fetch-site': 'cross-site'})).status, 403)
  assert.is((await admin.get('pin?ref=a@1&label=x')).status, 405)
  assert.is((await writer.post('pin?ref=a@1', {label: 'prod'})).status, 403)
  assert.equal(await pinsOf(w.served), [])

  assert.is((await writer.post('pin?ref=a@1', {label: 'qa/1'})).status, 303)
  assert.equal(
    (await logPin(w.served, 'qa/1')).moves.map(({by, token}) => [by, token]),
    [[null, client.id]],
  )
  assert.is((await writer.post('pin?ref=a@2', {label: 'qa/1', move: 'on'})).status, 403)
  assert.is((await admin.post('pin?ref=a@2', {label: 'qa/1'})).status, 409)
  assert.is((await admin.post(`unpin?label=qa/1&id=${second.id}`)).status, 409)
  assert.equal(await pinsOf(w.served), ['qa/1 1'])
  await admin.post('pin?ref=a@2', {label: 'qa/1', move: 'on'})
  assert.is((await writer.post(`unpin?label=qa/1&id=${second.id}`)).status, 403)
  assert.equal(await pinsOf(w.served), ['qa/1 2'])
  await admin.post(`unpin?label=qa/1&id=${second.id}`)
  assert.equal(await pinsOf(w.served), [])
})

test('any name of a file has a link that gives its bytes, as a download that no browser runs', async (t) => {
  const w = await servedWorkspace(t)
  const names = ['a&b=c#d?.html', '100% + "x".svg', 'new\r\nline', 'caf\xe9', `hf_${'a'.repeat(34)}`, ' padded ']
  const root = w.tree('odd', {})
  for (const name of names) writeFileSync(rawPath(root, name), name, 'latin1')
  await push(w.served, root)
  const {get} = await visitor(w.url, w.admin)
  const links = Array.from(
    (await get('artifact?ref=odd')).html.matchAll(/href="\.\/artifact\?ref=odd@1&#38;(path=[^"]*)"/g),
    ([, path]) => path,
  )
  const got = []
  for (const path of links) {
    const {bytes, headers} = await get((await get(`artifact?ref=odd@1&${path}`)).link('Download'))
    assert.equal(
      [headers.get('content-type'), headers.get('content-disposition').split(';')[0]],
      ['application/octet-stream', 'attachment'],
    )
    got.push(bytes.toString('latin1'))
  }
  assert.equal(got, names.toSorted())
})

test('no page and no line of the log holds a token, wherever it was put', async (t) => {
  const w = await servedWorkspace(t)
  await put(w.served, 'log', `token ${w.admin}\n`, {labels: {note: w.admin}})
  const {get} = await visitor(w.url, w.admin)
  for (const page of [
    '',
    'artifact?ref=log',
    `?name=${w.admin}`,
    `artifact?ref=${w.admin}`,
    w.admin,
    `v1/files/${w.admin.replace('_', '%5F')}`,
  ])
    assert.not.match((await get(page)).html, w.admin.slice(-43), page)
  assert.not.match(JSON.stringify(w.log), w.admin.slice(-43))
})

for (const [kind, workspaceOf] of Object.entries(REPOSITORIES)) {
  test(`browse shows, compares, pins and measures ${kind}`, async (t) => {
    const w = await workspaceOf(t)
    for (const text of ['one', 'two'])
      await push(w.target, w.tree(text, {'a.txt': text, [`${text}.txt`]: text}), {name: 'web/app', labels: {text}})
    await fails('not-found', browse(w.target, {ref: 'absent'}))
    const pages = await browse(w.target, {ref: 'web/app:a.txt'})
    t.after(pages.close)
    const {get, post} = await visitor(new URL('./', pages.url))
    assert.equal((await get(pages.url)).rows, ['1 two'])
    assert.equal(firstWords(await get('./?name=app&label=text%3Done')), ['web/app@1'])
    assert.equal((await get('compare?from=web/app@1&to=web/app&path=a.txt')).rows, ['1 - one', '1 + two'])
    assert.match((await get('compare?from=web/app@1&to=web/app&path=two.txt')).html, 'Only web/app@2 has it')
    await get('artifact?ref=web/app@1')
    await post('pin?ref=web/app@1', {label: 'kept'})
    assert.equal(await pinsOf(w.target), ['kept 1'])
    assert.equal(
      firstWords(
        await eventually(async () => {
          const page = await get('storage')
          return !page.headers.has('refresh') && page
        }),
      ),
      ['web/**'],
    )
  })
}

test('browse says that a version has yet to be published', async (t) => {
  const w = await servedWorkspace(t)
  const {remote} = await w.client({read: ['**']})
  await put(w.store, 'app', 'app', {remote}).catch(() => undefined)
  const pages = await browse(w.store)
  t.after(pages.close)
  const {get} = await visitor(new URL('./', pages.url))
  assert.match((await get('./')).rows[0], 'app@1 unpublished')
  assert.match((await get('artifact?ref=app')).html, 'Not published yet')
})

test('browse answers only under its own address and host name, and keeps the address from stored content', async (t) => {
  const w = await REPOSITORIES['a store'](t)
  await push(w.target, w.tree('report', {'index.html': '<p>mine'}))
  const {url, launchUrl, close} = await browse(w.target, {ref: 'report:index.html'})
  t.after(close)
  const {get} = await visitor(new URL('./', url))
  const [page, secret] = [await get(url), new URL(url).pathname.split('/')[1]]
  assert.equal([page.headers.get('referrer-policy'), page.source().includes(secret)], ['no-referrer', false])
  for (const path of ['/', '/artifact?ref=report', `/${secret.slice(1)}/`]) assert.is((await get(path)).status, 404)
  for (const address of [url, page.source(), launchUrl]) {
    const [reply] = await once(
      request(address, {headers: {host: `rebound.invalid:${new URL(url).port}`}}).end(),
      'response',
    )
    assert.is(reply.resume().statusCode, 403)
  }
  assert.is(new URL((await get(launchUrl)).headers.get('location'), url).href, url)
  assert.is((await get(launchUrl)).status, 404)
})

test.run()

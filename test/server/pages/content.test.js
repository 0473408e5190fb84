import {execFileSync} from 'node:child_process'
import {mkdirSync} from 'node:fs'
import {label, push} from 'sfa'
import * as assert from 'uvu/assert'
import {noise, snapshot} from '../../support/disk.js'
import {suite} from '../../support/suite.js'
import {eventually, put, servedWorkspace} from '../site.js'
import {firstWords, visitor} from './visitor.js'

const test = suite('what the pages show')

async function signedIn(t, options) {
  const w = await servedWorkspace(t, options)
  return {...w, ...(await visitor(w.url, w.admin))}
}

/** The rows of a page, and of those that the link with this text leads to in turn. */
async function follow(get, address, text) {
  const pages = []
  for (let page; address; address = page.link(text)) pages.push((page = await get(address)).rows)
  return pages
}

test('versions are found by a part of the name, a glob, a label, a branch and their age', async (t) => {
  const w = await signedIn(t)
  await put(w.served, 'web/coverage', '1', {labels: {branch: 'main'}})
  await put(w.served, 'pr/7/web/coverage/lcov', '2', {labels: {'ci.branch': 'fix', os: 'linux'}})
  await put(w.served, 'webpack', '3', {labels: {'ci.branch': 'main'}})
  await label(w.served, 'web/coverage', {labels: {os: 'linux'}})
  const [a, b, c] = ['web/coverage@1', 'pr/7/web/coverage/lcov@1', 'webpack@1']
  const expected = {
    '': [c, b, a],
    'name=web': [b, a],
    'name=+web/coverage/+': [b, a],
    'name=web*': [c],
    'name=pr/**': [b],
    'name=cover': [],
    'branch=main': [c, a],
    'label=os%3Dlinux': [b, a],
    'label=os%3Dlinux&branch=main&name=coverage': [a],
    'age=1h': [c, b, a],
    'age=>1h': [],
  }
  for (const [query, versions] of Object.entries(expected))
    assert.equal(firstWords(await w.get(`?${query}`)), versions, query)
  assert.equal(firstWords(await w.get((await w.get('?name=cover')).link('Find names that contain “cover”'))), [b, a])
  for (const query of ['label=os', 'age=soon', 'name=!*', 'after=x'])
    assert.is((await w.get(`?${query}`)).status, 400, query)
})

test('a search for NAME@N finds that version alone, however many are newer', async (t) => {
  const w = await signedIn(t)
  for (let build = 1; build <= 52; build++) await put(w.served, 'web', `${build}`)
  const found = async (name) => {
    const first = await w.get(`?name=${name}`)
    return firstWords(first.link('Go on') ? await w.get(first.link('Go on')) : first)
  }
  const expected = {'web@51': ['web@51'], 'w*@51': ['web@51'], 'web@1': ['web@1'], 'web@53': []}
  for (const [name, versions] of Object.entries(expected)) assert.equal(await found(name), versions, name)
})

test('the pages of a long log, from either end, give each line once and with its number', async (t) => {
  const w = await signedIn(t)
  const lines = Array.from({length: 4000}, (_, i) => `line ${i + 1} é${'.'.repeat(i % 90)}`)
  await push(w.served, w.tree('ci', {'build.log': `${lines.join('\r\n')}\r\n`}))
  const numbered = lines.map((line, i) => `${i + 1} ${line}`)
  const backwards = await follow(w.get, 'artifact?ref=ci&path=build.log', 'Earlier')
  assert.ok(backwards.length > 2)
  assert.equal(backwards.reverse().flat(), numbered)
  assert.equal((await follow(w.get, 'artifact?ref=ci&path=build.log&from=0', 'Later')).flat(), numbered)
})

test('a very large log opens at its end, with lines counted from there', async (t) => {
  const w = await signedIn(t)
  await put(w.served, 'huge', `${'filler of a log\n'.repeat(600_000)}last but one\nlast\n`)
  assert.equal((await w.get('artifact?ref=huge')).rows.slice(-2), ['-2 last but one', '-1 last'])
})

test('line numbers stay true after a progress bar, and a file that is not text says so', async (t) => {
  const w = await signedIn(t)
  await push(w.served, w.tree('files', {bar: 'a\n1%\r2%\n\x1b[31mred\x1b[0m\n\nend', binary: noise(5000), empty: ''}))
  assert.equal((await w.get('artifact?ref=files:bar')).rows, ['1 a', '2 1%', '2%', '3 red', '4', '5 end'])
  assert.match((await w.get('artifact?ref=files:binary')).text, 'This file is not text')
  assert.match((await w.get('artifact?ref=files:empty')).text, 'This file is empty')
})

test('a large directory and a long comparison are paged without a gap, and a directory downloads as a tar', async (t) => {
  const w = await signedIn(t)
  const names = Array.from({length: 260}, (_, i) => `f${1000 + i}`)
  await push(w.served, w.tree('one', {kept: 'x', gone: 'x', grown: 'x'}), {name: 'app'})
  await push(
    w.served,
    w.tree('two', {kept: 'x', grown: 'xyz', ...Object.fromEntries(names.map((name) => [`sub/${name}`, name]))}),
    {name: 'app'},
  )
  assert.equal(firstWords({rows: (await follow(w.get, 'artifact?ref=app&path=sub', 'Next')).flat()}), names)
  const changes = new Set((await follow(w.get, 'compare?from=app@1&to=app@2', 'Next')).flat())
  assert.equal([...changes].sort(), [
    ...names.map((name) => `added sub/${name} 5 B +5 B`),
    'changed grown 1 B 3 B +2 B',
    'removed gone 1 B −1 B',
  ])
  mkdirSync(w.path('out'))
  execFileSync('tar', ['-xp'], {cwd: w.path('out'), input: (await w.get('download?ref=app&path=sub')).bytes})
  const contents = (root) => Object.keys(snapshot(root))
  assert.equal(contents(w.path('out')), contents(w.path('two/sub')))
})

test('storage says which names take the space, goes into a group, and says what gc would remove', async (t) => {
  const w = await signedIn(t)
  await put(w.served, 'big/a', noise(300_000, 1))
  await put(w.served, 'big/b', noise(100_000, 2), {ttl: 0})
  await put(w.served, 'small', noise(20_000, 3))
  const measured = (address) =>
    eventually(async () => {
      const page = await w.get(address)
      return !page.headers.has('refresh') && page
    })
  assert.match((await w.get('storage')).text, 'Measuring…')
  const page = await measured('storage')
  assert.equal(firstWords(page), ['big/**', 'small', 'big/b@1'])
  assert.match(page.text, /gc would free 10\d\.\d kB/)
  assert.equal(firstWords(await measured(page.link('big/**'))), ['big/a', 'big/b'])
})

test.run()

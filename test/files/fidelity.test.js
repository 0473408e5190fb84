import {spawnSync} from 'node:child_process'
import {linkSync, mkdirSync, readFileSync, statSync, symlinkSync, utimesSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'
import {pull, push, show} from 'sfa'
import * as assert from 'uvu/assert'
import {HOUR, rawPath, storeWorkspace} from '../support/artifacts.js'
import {noise, sha256, snapshot} from '../support/disk.js'
import {suite} from '../support/suite.js'
import {fails} from '../support/workspace.js'

const test = suite('what comes back')
const noMake = spawnSync('make', ['--version']).error && '`make` is not on PATH'

test('the same bytes at several modes are stored once, and each mode comes back under any umask', async (t) => {
  const w = await storeWorkspace(t)
  const content = noise(100_000)
  const modes = [0o755, 0o644, 0o600, 0o444, 0o700, 0o666, 0o654]
  const {addedBytes} = await w.putTree('d', Object.fromEntries(modes.map((mode) => [`f${mode}`, {content, mode}])))
  assert.ok(addedBytes >= content.length && addedBytes < 1.1 * content.length, `added ${addedBytes}`)
  const umask = process.umask(0o077)
  t.after(() => process.umask(umask))
  await w.assertRestores('d', w.path('d'))
})

test('setuid, setgid and sticky bits are dropped', async (t) => {
  const w = await storeWorkspace(t)
  await w.putTree('d', {su: {content: 'x', mode: 0o6755}, 'tmp/': {mode: 0o1777}})
  await pull(w.store, 'd', w.path('out'))
  assert.equal(snapshot(w.path('out')), {su: `file 755 ${sha256('x')}`, tmp: 'directory 777'})
})

test('links come back as links, wherever they point', async (t) => {
  const w = await storeWorkspace(t)
  const outside = w.tree('outside', {secret: noise(5000)})
  const targets = {
    'a.so': 'a.so.1',
    dangling: 'nowhere',
    absolute: outside,
    up: '../outside',
    loop: 'loop',
    odd: './/x/../',
  }
  const links = Object.fromEntries(Object.entries(targets).map(([name, link]) => [name, {link}]))
  const {bytes} = await w.putTree('d', {'a.so.1': 'code', ...links})
  assert.is(bytes, 4)
  await w.assertRestores('d', w.path('d'))
  await fails('not-found', w.read('d:absolute/secret'))
})

test('empty directories and empty files are recreated', async (t) => {
  const w = await storeWorkspace(t)
  await w.putTree('d', {'out/empty/': {}, 'a/b/c/': {mode: 0o700}, nothing: ''})
  await w.assertRestores('d', w.path('d'))
})

test('names that differ only in case or in Unicode form stay distinct', async (t) => {
  const w = await storeWorkspace(t)
  await w.putTree('d', {'\u00e9': 'composed', 'e\u0301': 'decomposed', 'Catch2/x': 'upper', 'catch2/x': 'lower'})
  await w.assertRestores('d', w.path('d'))
  assert.is(String(await w.read('d:e\u0301')), 'decomposed')
  assert.is(String(await w.read('d:catch2/x')), 'lower')
})

test('names and link targets that are not UTF-8 keep their bytes', async (t) => {
  const w = await storeWorkspace(t)
  const source = w.tree('d', {})
  mkdirSync(rawPath(source, 'dir\xff'))
  for (const name of ['\xfe', '\xff', '\xef\xbf\xbd', 'dir\xff/\xc3', '\xed\xa0\x80'])
    writeFileSync(rawPath(source, name), name)
  symlinkSync(Buffer.from('to\x80\xff', 'latin1'), rawPath(source, 'link\xe9'))
  await push(w.store, source)
  await w.assertRestores('d', source)
  assert.is((await pull(w.store, 'd', source)).written, 0)
  assert.ok((await show(w.store, 'd', {files: true})).entries.some(({pathHex}) => pathHex === 'fe'))
})

test('names that mean something to a shell or to JavaScript are only names', async (t) => {
  const w = await storeWorkspace(t)
  const names = ['__proto__', 'constructor', '-rf', ' ', 'a\nb', 'a\\b', '*', 'a:b', 'a@1', '...', 'x'.repeat(255)]
  await w.putTree('d', Object.fromEntries(names.map((name) => [name, name])))
  await w.assertRestores('d', w.path('d'))
  for (const name of names) assert.is(String(await w.read(`d:${name}`)), name)
})

test('restored files are independent, even when they were hard links', async (t) => {
  const w = await storeWorkspace(t)
  const source = w.tree('d', {a: 'shared'})
  linkSync(join(source, 'a'), join(source, 'b'))
  await push(w.store, source)
  await pull(w.store, 'd', w.path('out'))
  writeFileSync(w.path('out/a'), 'edited')
  assert.is(readFileSync(w.path('out/b'), 'utf8'), 'shared')
  await w.assertRestores('d', source)
})

test(
  'with mtimes, make finds an output up to date, though it is newer by only a millisecond',
  async (t) => {
    const w = await storeWorkspace(t)
    const source = w.tree('d', {Makefile: 'a.out: z.c\n\tfalse\n', 'a.out': 'output', 'z.c': 'source', 'sub/x': ''})
    const times = {'z.c': 1e9 + 0.001, 'a.out': 1e9 + 0.002, sub: 1.1e9}
    for (const [name, time] of Object.entries(times)) utimesSync(join(source, name), time, time)
    await push(w.store, source)
    // The second destination has identical files already, with their times the wrong way round.
    utimesSync(join(w.tree('stale', {'a.out': 'output', 'z.c': 'source'}), 'a.out'), 5, 5)
    for (const out of ['fresh', 'stale']) {
      await pull(w.store, 'd', w.path(out), {mtimes: true})
      assert.is(spawnSync('make', ['-q'], {cwd: w.path(out)}).status, 0, out)
      assert.is(statSync(w.path(out, 'sub')).mtimeMs, 1.1e12)
    }
    await pull(w.store, 'd', w.path('plain'))
    assert.ok(statSync(w.path('plain/z.c')).mtimeMs > Date.now() - HOUR)
  },
  {skip: noMake},
)

test('times and the umask do not change a digest, but the executable bit does', async (t) => {
  const w = await storeWorkspace(t)
  const {digest} = await w.putTree('a', {f: {content: 'x', mode: 0o644}})
  utimesSync(join(w.tree('b', {f: {content: 'x', mode: 0o600}}), 'f'), 1, 1)
  assert.is((await push(w.store, w.path('b'))).digest, digest)
  assert.is.not((await w.putTree('c', {f: {content: 'x', mode: 0o744}})).digest, digest)
})

test.run()

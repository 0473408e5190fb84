import {execFileSync} from 'node:child_process'
import {once} from 'node:events'
import {existsSync} from 'node:fs'
import {createServer} from 'node:net'
import {join} from 'node:path'
import {push, show} from 'sfa'
import * as assert from 'uvu/assert'
import {storeWorkspace} from '../support/artifacts.js'
import {suite} from '../support/suite.js'
import {fails} from '../support/workspace.js'

const test = suite('what a push selects')

const TREE = {
  'a.js': '',
  '.hidden.js': '',
  'a.map': '',
  'lib/b.js': '',
  'lib/.c/d.js': '',
  'lib/e.map': '',
  'x(1)+.txt': '',
}

for (const [options, expected] of [
  [{include: ['*.js']}, ['.hidden.js', 'a.js']],
  [{include: ['**/*.js']}, ['.hidden.js', 'a.js', 'lib/.c/d.js', 'lib/b.js']],
  [{include: ['**.map']}, ['a.map', 'lib/e.map']],
  [{include: ['lib']}, ['lib/.c/d.js', 'lib/b.js', 'lib/e.map']],
  [{include: ['./lib/']}, ['lib/.c/d.js', 'lib/b.js', 'lib/e.map']],
  [{include: ['*/*/d.js', 'a.map']}, ['a.map', 'lib/.c/d.js']],
  [{include: ['x(1)+.txt']}, ['x(1)+.txt']],
  [{include: ['lib/**'], exclude: ['**/*.map', 'lib/.c']}, ['lib/b.js']],
  [{exclude: ['*.js', '*.map', 'x*', 'absent']}, ['lib/.c/d.js', 'lib/b.js', 'lib/e.map']],
]) {
  test(`${JSON.stringify(options)} stores ${expected.join(', ')}`, async (t) => {
    const w = await storeWorkspace(t)
    await w.putTree('d', TREE, options)
    assert.equal(await w.paths('d'), expected)
  })
}

test('stored paths do not depend on how many files a pattern matches', async (t) => {
  const w = await storeWorkspace(t)
  const include = ['a/b/*/x']
  await w.putTree('d', {'a/b/one/x': '1', 'a/b/other/y': ''}, {include})
  await w.putTree('d', {'a/b/two/x': '2'}, {include})
  assert.equal(await w.paths('d@1'), ['a/b/one/x'])
  assert.equal(await w.paths('d@2'), ['a/b/one/x', 'a/b/two/x'])
})

test('a pattern that matches nothing, or a push with no file, is refused and creates no store', async (t) => {
  const w = await storeWorkspace(t)
  const source = w.tree('d', TREE)
  assert.match((await fails('nothing-matched', push(w.store, source, {include: ['*.js', '*.typo']}))).message, '*.typo')
  await fails('nothing-matched', push(w.store, source, {exclude: ['**']}))
  await fails('nothing-matched', w.putTree('hollow', {'empty/': {}}))
  await fails('nothing-matched', w.putTree('secrets', {'.env': 'KEY=1'}))
  for (const glob of ['', '/etc', '../d']) await fails('usage', push(w.store, source, {include: [glob]}))
  await fails('not-found', push(w.store, w.path('absent')))
  assert.not(existsSync(w.path('store')))
})

test('credentials are withheld and reported at any depth, and other dotfiles are kept', async (t) => {
  const w = await storeWorkspace(t)
  const secret = {'.git/config': '', '.env': '', '.env.local': '', 'sub/.env.production': '', 'sub/.git': 'gitdir: x'}
  const kept = ['.coverage', '.env.example', '.environment', '.github/ci.yml', '.gitignore', 'sub/.env.sample']
  const {skipped} = await w.putTree('d', {...secret, ...Object.fromEntries(kept.map((path) => [path, '']))})
  assert.equal(await w.paths('d'), kept)
  const withheld = ['.env', '.env.local', '.git', 'sub/.env.production', 'sub/.git']
  assert.equal(
    skipped,
    withheld.map((path) => ({path, reason: 'withheld'})),
  )

  await push(w.store, w.path('d'), {include: ['**']})
  assert.equal(await w.paths('d'), kept)
  await fails('nothing-matched', push(w.store, w.path('d/.env'), {name: 'env'}))
  assert.equal((await push(w.store, w.path('d'), {all: true})).skipped, [])
  await w.assertRestores('d', w.path('d'))
})

test('the store is left out, even with all, and even when reached through a link', async (t) => {
  const w = await storeWorkspace(t)
  await w.put('first')
  w.tree('.', {f: 'x', alias: {link: 'store'}, journal: {link: 'store/journal'}})
  const {skipped} = await push(w.store, w.path(), {name: 'here', all: true, followSymlinks: true})
  assert.equal(await w.paths('here'), ['f'])
  assert.equal(
    skipped.map(({path}) => path),
    ['alias', 'journal', 'store'],
  )
})

test('sockets and FIFOs are skipped with a report', async (t) => {
  const w = await storeWorkspace(t)
  const source = w.tree('d', {f: 'x'})
  execFileSync('mkfifo', [join(source, 'pipe')])
  const server = createServer().listen(join(source, 'socket'))
  t.after(() => server.close())
  await once(server, 'listening')
  const {files, skipped} = await push(w.store, source)
  assert.equal(
    [files, skipped],
    [
      1,
      [
        {path: 'pipe', reason: 'fifo'},
        {path: 'socket', reason: 'socket'},
      ],
    ],
  )
})

test('followSymlinks stores what links point to, and warns about those that lead nowhere or in a circle', async (t) => {
  const w = await storeWorkspace(t)
  w.tree('outside', {f: 'content'})
  const warnings = []
  const links = {file: {link: '../outside/f'}, dir: {link: '../outside'}, gone: {link: 'x'}, self: {link: '.'}}
  await w.putTree('d', links, {followSymlinks: true, onWarning: (text) => warnings.push(text)})
  const {entries} = await show(w.store, 'd', {files: true})
  assert.equal(
    entries.map(({path, type}) => `${path} ${type}`),
    ['dir/f file', 'file file', 'gone symlink', 'self symlink'],
  )
  assert.is(warnings.length, 2)
})

test.run()

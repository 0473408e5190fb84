import {existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync} from 'node:fs'
import {gc, reindex, remove, stats, verify} from 'sfa'
import * as assert from 'uvu/assert'
import {sha256, snapshot} from '../../support/disk.js'
import {suite} from '../../support/suite.js'
import {fails} from '../../support/workspace.js'
import {assertContent, put, site, versions} from '../site.js'

const test = suite("the store's directory")
const putA = (store) => put(store, 'a')
const readA = (store) => assertContent(store, 'a', 'a')

function changeFormat(s, changes) {
  writeFileSync(s.file('format'), JSON.stringify({...JSON.parse(readFileSync(s.file('format'))), ...changes}))
}

test('reading creates no store, and the first write makes a private one with the documented files', async (t) => {
  const s = site(t)
  for (const work of [versions, stats, gc]) await s.use(work)
  await fails('not-found', s.use(verify))
  assert.not.ok(existsSync(s.file()))
  await s.use(putA)
  assert.is(statSync(s.file()).mode & 0o777, 0o700)
  assert.equal(readdirSync(s.file()).sort(), ['format', 'index', 'journal', 'lock', 'packs', 'reserve'])
  const id = readFileSync(s.file('packs/.store'), 'utf8').trim()
  assert.equal(JSON.parse(readFileSync(s.file('format'))), {version: 1, features: [], id})
})

test('an unknown feature stops writes and gc, even in a store that is open, but not reads', async (t) => {
  const s = site(t)
  const open = await s.open()
  await putA(open)
  changeFormat(s, {features: ['deltas']})
  const before = [snapshot(s.file('packs')), readFileSync(s.file('journal'), 'utf8')]
  for (const work of [putA, gc, reindex, (store) => remove(store, 'a')]) {
    assert.match((await fails('unsupported-format', work(open))).message, 'deltas')
  }
  assert.equal([snapshot(s.file('packs')), readFileSync(s.file('journal'), 'utf8')], before)
  await s.use(readA)
})

test('a pack with an unknown entry type stops writes, gc and reads of its own objects, but no other reads', async (t) => {
  const s = site(t)
  await s.use(putA)
  const [known] = s.packs()
  await s.use((store) => put(store, 'later'))
  const later = s.packs().find((pack) => pack !== known)
  const bytes = readFileSync(later)
  const table = bytes.subarray(-36 - bytes.readUInt32LE(bytes.length - 36), -32)
  // An entry is its type, its length and its id.
  table[table.indexOf(Buffer.from(sha256('later'), 'hex')) - 2] = 7
  bytes.write(sha256(table), bytes.length - 32, 'hex')
  writeFileSync(later, bytes)
  rmSync(s.file('index'), {recursive: true})

  const before = [snapshot(s.file('packs')), readFileSync(s.file('journal'), 'utf8')]
  const open = await s.open()
  const readLater = (store) => assertContent(store, 'later', 'later')
  for (const work of [readLater, putA, gc, (store) => gc(store, {dryRun: true}), reindex, verify]) {
    assert.match((await fails('unsupported-format', work(open))).message, 'entry type 7')
    assert.equal(await versions(open), ['a@1', 'later@1'])
    await readA(open)
  }
  assert.equal([snapshot(s.file('packs')), readFileSync(s.file('journal'), 'utf8')], before)
})

test('a later version stops everything', async (t) => {
  const s = site(t)
  await s.use(putA)
  writeFileSync(s.file('format'), '{"version":3}')
  for (const work of [versions, putA, gc]) await fails('unsupported-format', s.use(work))
})

test('a store whose format file is damaged or lost is not taken for a new one', async (t) => {
  const s = site(t)
  await s.use(putA)
  const journal = readFileSync(s.file('journal'), 'utf8')
  for (const damage of [(path) => writeFileSync(path, ''), rmSync]) {
    damage(s.file('format'))
    for (const work of [versions, putA, gc]) await fails('corrupt', s.use(work))
  }
  assert.is(readFileSync(s.file('journal'), 'utf8'), journal)
})

test('packs whose format file and journal are both lost are not taken over', async (t) => {
  const s = site(t)
  await s.use(putA)
  const packs = s.packs()
  for (const name of ['format', 'journal']) rmSync(s.file(name))
  await fails('usage', s.use(putA))
  assert.equal(s.packs(), packs)
})

test('a store remembers SFA_ARTIFACT_DIR, and needs it again only when the packs move', async (t) => {
  const s = site(t)
  const pushed = await s.sfa(['push', '-', '--name', 'a'], {input: 'a', env: {SFA_ARTIFACT_DIR: s.path('first')}})
  assert.is(pushed.status, 0, pushed.stderr)
  assert.not.ok(existsSync(s.file('packs')))
  await s.use(readA)

  renameSync(s.path('first'), s.path('second'))
  for (const work of [readA, putA, gc]) assert.match((await fails('corrupt', s.use(work))).hint, 'SFA_ARTIFACT_DIR')
  assert.not.ok(existsSync(s.path('first')))
  for (const work of [putA, gc, readA]) await s.use(work, {artifactDir: s.path('second')})
})

test("another store's packs, or an empty mount point, are never used", async (t) => {
  const [s, other] = [site(t), site(t)]
  await other.use(putA)
  const before = snapshot(other.file('packs'))
  await fails('usage', s.use(putA, {artifactDir: other.file('packs')}))
  await s.use(putA)
  mkdirSync(s.path('unmounted'))
  for (const artifactDir of [other.file('packs'), s.path('unmounted')]) {
    for (const work of [readA, putA, gc]) await fails('usage', s.use(work, {artifactDir}))
  }
  assert.equal([snapshot(other.file('packs')), snapshot(s.path('unmounted'))], [before, {}])
})

test('a store can be moved as a whole', async (t) => {
  const s = site(t)
  await s.use(putA)
  renameSync(s.file(), s.path('moved'))
  for (const work of [readA, putA, gc]) await s.use(work, {path: s.path('moved')})
})

test.run()

import {truncateSync} from 'node:fs'
import {gc, list, verify} from 'sfa'
import * as assert from 'uvu/assert'
import {FileLock} from '#src/platform/lock.js'
import {storeLockPath} from '#src/store/disk/layout.js'
import {Database} from '#src/store/index/lmdb.js'
import {storeWorkspace} from '../support/artifacts.js'
import {fill, noSmallDisk, smallDisk} from '../support/mounts.js'
import {suite} from '../support/suite.js'
import {fails} from '../support/workspace.js'
import {put, read, versionsOf} from '../server/site.js'

const test = suite('readers and writers of a long-lived store')

test('commits in a group keep compare-and-swap, beside gc, and another process sees them all', async (t) => {
  const w = await storeWorkspace(t)
  await w.put('first')
  w.store.local.groupCommits()
  const pushes = Array.from({length: 24}, (_, n) => w.put(n % 2 ? 'contended' : `own-${n}`, `content ${n}`))
  const [pushed] = await Promise.all([Promise.all(pushes), gc(w.store)])
  const numbers = pushed.filter(({name}) => name === 'contended').map(({version}) => version)
  assert.equal(
    numbers.sort((a, b) => a - b),
    Array.from({length: 12}, (_, n) => n + 1),
  )
  for (const [n, {id}] of pushed.entries()) assert.is(String(await w.read(id)), `content ${n}`)
  assert.equal((await w.sfa(['verify', '--json'])).json, {ok: true, checked: 25, damaged: [], faults: []})
})

test(
  'a group that meets a full disk loses nothing, and the next one succeeds',
  async (t) => {
    const disk = smallDisk(t, 8_000_000)
    const store = await (await storeWorkspace(t)).open('', {path: `${disk}/store`})
    store.local.groupCommits()
    const stored = [await put(store, 'first')]
    const filler = fill(disk, 60_000)
    for (const outcome of await Promise.allSettled(Array.from({length: 16}, (_, n) => put(store, `n${n}`)))) {
      if (outcome.value) stored.push(outcome.value)
      else assert.is(outcome.reason.code, 'no-space')
    }
    truncateSync(filler)
    stored.push(await put(store, 'last'))
    assert.equal(await versionsOf(store), stored.map(({name}) => `${name}@1`).sort())
    assert.ok((await verify(store)).ok)
  },
  {skip: noSmallDisk},
)

test("a reader does not wait for another process's lock, unless LMDB lacks a commit", async (t) => {
  const w = await storeWorkspace(t)
  await w.put('a', 'first')
  const pushAndLock = async (input) => {
    await w.sfa(['push', '-', '--name', 'a'], {input})
    return FileLock.acquire(storeLockPath(w.path('store')))
  }
  await (await pushAndLock('second')).releaseAfter(async () => assert.is(String(await read(w.store, 'a')), 'second'))
  await (
    await pushAndLock('third')
  ).releaseAfter(async () => {
    Database.markBehind(w.path('store/index'))
    await fails('interrupted', list(w.store, {signal: AbortSignal.timeout(200)}))
  })
  assert.is(String(await read(w.store, 'a')), 'third')
})

test.run()

import {copy, createToken, gc, listTokens, pin, remove, show} from 'sfa'
import * as assert from 'uvu/assert'
import {createVersion} from '#src/artifacts/names/change-versions.js'
import {parseVersion} from '#src/artifacts/names/version-ref.js'
import {HOUR} from '../support/artifacts.js'
import {noise, sha256} from '../support/disk.js'
import {suite} from '../support/suite.js'
import {fails} from '../support/workspace.js'
import {put, servedWorkspace, versionsOf} from './site.js'

const test = suite("a token's limits")
const hoursLeft = ({expiresAt}) => Math.round((Date.parse(expiresAt) - Date.now()) / HOUR)

test('maxTtl caps the life of a version by every route, and the client reports the life that it got', async (t) => {
  const w = await servedWorkspace(t)
  const {remote} = await w.client({read: ['**'], write: ['**'], maxTtl: 5 * HOUR})
  await w.put('local')
  const warnings = []
  const onWarning = (warning) => warnings.push(warning)
  const routes = {
    none: [5, (name) => put(remote, name)],
    longer: [5, (name) => put(w.store, name, name, {remote, ttl: 100 * HOUR, onWarning})],
    shorter: [2, (name) => put(w.store, name, name, {remote, ttl: 2 * HOUR, onWarning})],
    local: [5, (name) => copy(w.store, name, remote)],
    again: [5, (name) => put(remote, name, name, {ttl: HOUR}).then(() => put(remote, name, name, {ifAbsent: true}))],
  }
  for (const [name, [hours, store]] of Object.entries(routes))
    assert.equal([hoursLeft(await store(name)), hoursLeft(await show(w.served, name))], [hours, hours], name)
  assert.equal(warnings, ["This token keeps nothing for more than 5h, so that is the version's ttl."])
  await fails('unauthorized', pin(remote, 'none'))
  await fails('unauthorized', put(remote, 'pinned', 'x', {pin: 'kept'}))
  await fails('usage', createToken(w.served, {admin: true, maxTtl: HOUR}))
})

test('the server holds a client that ignores maxTtl to it', async (t) => {
  const w = await servedWorkspace(t)
  const {remote} = await w.client({read: ['**'], write: ['**'], maxTtl: HOUR})
  await put(remote, 'a')
  const version = parseVersion(await w.served.readRef('version/a@1'))
  const late = new Date(Date.now() + 2 * HOUR).toISOString()
  for (const life of [{expiresAt: null}, {expiresAt: late}, {expiresAt: null, keptUntil: version.expiresAt}]) {
    const [again] = createVersion({...version, ...life, version: 2, earlier: [1]})
    const [amended] = createVersion({...version, ...life})
    for (const change of [again, {...amended, expect: version.ref.generation}]) {
      const write = await remote.begin({bases: [version.ref]})
      await fails(
        'unauthorized',
        write.commit([change]).finally(() => write.close()),
      )
    }
  }
})

test('maxStored counts what a token holds now, and shared content once', async (t) => {
  const w = await servedWorkspace(t)
  await put(w.served, 'of-another', noise(500_000))
  const {remote} = await w.client({read: ['**'], write: ['**'], maxStored: 100_000})
  const [first, second] = [noise(60_000, 1), noise(60_000, 2)]
  for (const name of ['a', 'b', 'c']) await put(remote, name, first)
  await w.restart()
  for (const name of ['a', 'b', 'c']) {
    await fails('limit-exceeded', put(remote, 'd', second))
    await remove(w.served, `${name}@1`)
  }
  await put(remote, 'd', second)
  await gc(w.served)
  // That needs no upload, but would keep the other's content.
  await fails('limit-exceeded', put(remote, 'of-another', noise(500_000)))
  assert.equal(await versionsOf(w.served), ['d@1', 'of-another@1'])
})

test('writers that race cannot pass maxStored together', async (t) => {
  const w = await servedWorkspace(t)
  const {remote} = await w.client({write: ['*'], maxStored: 100_000})
  const outcomes = await Promise.allSettled([1, 2, 3].map((n) => put(remote, `n${n}`, noise(40_000, n))))
  assert.equal(outcomes.map(({reason}) => reason?.code ?? 'ok').sort(), ['limit-exceeded', 'ok', 'ok'])
})

test('an upload counts against the quota while it is open, and in the store only once it is committed', async (t) => {
  const w = await servedWorkspace(t)
  const {remote, id} = await w.client({write: ['*'], maxBytes: 100_000})
  const write = await remote.begin()
  await write.add(sha256(noise(60_000)), noise(60_000), 'content')
  await write.flush()
  await fails('limit-exceeded', put(remote, 'a', noise(60_000, 1)))
  assert.is((await listTokens(w.served)).tokens.find((token) => token.id === id).usedBytes, 0)
  await write.close()
  await put(remote, 'a', noise(60_000, 1))
})

test("the oldest of a token's 256 idle writes makes way for a new one", async (t) => {
  const w = await servedWorkspace(t)
  const {remote, call} = await w.client({write: ['*']})
  const writes = []
  while (writes.length < 256) writes.push((await call('writes/begin', {bases: []})).result)
  await call('writes/flush', {write: writes[0]})
  await put(remote, 'a')
  const ended = await Promise.all(
    writes.slice(0, 3).map(async (write) => 'error' in (await call('writes/flush', {write}))),
  )
  assert.equal(ended, [false, true, false])
})

test.run()

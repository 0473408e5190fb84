import {existsSync, readFileSync, rmSync, truncateSync, writeFileSync} from 'node:fs'
import {gc, pull, remove, verify} from 'sfa'
import * as assert from 'uvu/assert'
import {noise, sha256} from '../../support/disk.js'
import {suite} from '../../support/suite.js'
import {fails} from '../../support/workspace.js'
import {read} from '../scene.js'
import {remoteSite} from '../site.js'

const test = suite('a damaged remote')
const CONTENT = noise(50_000)

function flip(path) {
  const bytes = readFileSync(path)
  bytes[bytes.length >> 1] ^= 1
  writeFileSync(path, bytes)
}
const DAMAGE = {flipped: flip, 'cut short': (path) => truncateSync(path, 40), missing: (path) => rmSync(path)}

async function damaged(t, area, damage) {
  const w = await remoteSite(t)
  await w.send('f', CONTENT)
  const victims = w.files(area)
  await w.send('other')
  victims.forEach(damage)
  return w
}

for (const area of ['refs/version', 'maps', 'packs']) {
  for (const [how, damage] of Object.entries(DAMAGE)) {
    test(`a file in ${area} that is ${how} fails a pull as corrupt, and spares other names`, async (t) => {
      const w = await damaged(t, area, damage)
      await fails('corrupt', pull(w.remote, 'f', w.path('out')))
      assert.not(existsSync(w.path('out')))
      assert.is(String(await read(w.remote, 'other')), 'other')
    })

    test(`verify reports a file in ${area} that is ${how}`, async (t) => {
      const w = await damaged(t, area, damage)
      assert.is((await verify(w.remote)).ok, false)
    })

    if (area !== 'packs') {
      test(`a file in ${area} that is ${how} stops gc before it deletes`, async (t) => {
        const w = await damaged(t, area, damage)
        const before = w.files('packs')
        await fails('corrupt', gc(w.remote, {compact: true}))
        assert.equal(w.files('packs'), before)
      })
    }
    if (area === 'refs/version') continue

    test(`after a file in ${area} is ${how}, a fully verified push of the same content is whole`, async (t) => {
      const w = await damaged(t, area, damage)
      await w.put('f', CONTENT, {remote: w.remote, verify: 'full'})
      assert.ok(CONTENT.equals(await read(w.remote, 'f@2')))
    })

    test(`removing the version whose file in ${area} is ${how} makes the remote sound again`, async (t) => {
      const w = await damaged(t, area, damage)
      await remove(w.remote, 'f@1')
      await gc(w.remote)
      assert.ok((await verify(w.remote)).ok)
      assert.is(w.files('packs').length, 1)
    })
  }
}

test('a ref that was copied to the place of another is corrupt', async (t) => {
  const w = await remoteSite(t)
  for (const name of ['a', 'b']) await w.send(name)
  const [a, b] = w.files('refs/version').sort()
  writeFileSync(b, readFileSync(a))
  await fails('corrupt', read(w.remote, 'b'))
})

test('an unknown feature stops writes and gc, and an unknown version reads too', async (t) => {
  const w = await remoteSite(t)
  await w.send('f')
  const setFormat = (fields) => {
    const json = JSON.stringify({sfa: 'format', version: 1, id: 'any', features: [], ...fields})
    writeFileSync(w.path('remote', 'format'), `${json}\n${sha256(json)}\n`)
  }
  setFormat({features: ['deltas']})
  assert.is(String(await read(w.connect(), 'f')), 'f')
  await fails('unsupported-format', w.send('f'))
  await fails('unsupported-format', gc(w.connect()))
  setFormat({version: 3})
  await fails('unsupported-format', read(w.connect(), 'f'))
})

test('gc leaves alone the files that sfa did not name', async (t) => {
  const w = await remoteSite(t)
  await w.send('f')
  const strangers = ['notes.txt', 'packs/notes.txt', 'maps/notes.txt'].map((name) => w.path('remote', name))
  for (const path of strangers) writeFileSync(path, 'notes')
  await gc(w.remote, {compact: true})
  assert.ok(strangers.every((path) => existsSync(path)))
})

test.run()

import {readFileSync, utimesSync, writeFileSync} from 'node:fs'
import {pin, push} from 'sfa'
import * as assert from 'uvu/assert'
import {sha256} from '#src/compute/hash.js'
import {decodeDocument, encodeDocument} from '#src/format/storage/remote.js'
import {label, storeWorkspace} from '../../support/artifacts.js'
import {remoteOn} from '../../support/backend-remote.js'
import {noise} from '../../support/disk.js'
import {suite} from '../../support/suite.js'
import {fails} from '../../support/workspace.js'
import {MemoryBackend, recording} from '../backends.js'
import {read} from '../scene.js'
import {remoteSite} from '../site.js'

const test = suite('a pack that was written to, and that nobody has read since')
const CONTENT = noise(600_000)

function flipped(bytes) {
  const [copy, at] = [Buffer.from(bytes), bytes.indexOf(CONTENT.subarray(0, 64))]
  if (at >= 0) copy[at] ^= 1
  return copy
}

/** A bucket that has `app@1`. Each use of `remote` is as by another process. */
async function inBucket(t) {
  const [w, backend, log] = [await storeWorkspace(t), new MemoryBackend(), []]
  const source = w.tree('app', {big: CONTENT})
  const remote = () => remoteOn(recording(backend, log))
  const rewrite = async (area, change) => {
    for (const key of backend.keys(area)) await backend.write(key, change(backend.files.get(key).bytes))
  }
  await push(w.store, source, {remote: remote()})
  return {...w, log, source, remote, rewrite}
}

const assertWhole = async (remote, version) => assert.ok(CONTENT.equals(await read(remote, `${label(version)}:big`)))

const PUSHES = {
  push: (w) => push(w.store, w.source, {remote: w.remote()}),
  'push without a store': (w) => push(w.remote(), w.source),
  'push --if-absent': (w) => push(w.store, w.source, {remote: w.remote(), ifAbsent: true}),
}

for (const [name, again] of Object.entries(PUSHES)) {
  test(`a ${name} gives a version that pulls`, async (t) => {
    const w = await inBucket(t)
    await w.rewrite('packs/', flipped)
    await assertWhole(w.remote(), await again(w))
  })
}

test('so does a push to a directory', async (t) => {
  const w = await remoteSite(t)
  const again = () => push(w.store, w.path('app'), {remote: w.remote})
  w.tree('app', {big: CONTENT})
  await again()
  for (const path of w.files('packs')) {
    writeFileSync(path, flipped(readFileSync(path)))
    utimesSync(path, new Date(), new Date(Date.now() + 1000))
  }
  await assertWhole(w.remote, await again())
})

test('a pin, which has nothing to send again, fails', async (t) => {
  const w = await inBucket(t)
  await w.rewrite('packs/', flipped)
  await fails('corrupt', pin(w.remote(), 'app', {as: 'live'}))
})

test('a pack whose map has no stamp is checked by one push, and one with a stamp by none', async (t) => {
  const w = await inBucket(t)
  const readsContent = async () => {
    w.log.length = 0
    await PUSHES.push(w)
    return w.log.some(({method, args}) => method === 'readRange' && args[1].length > CONTENT.length / 2)
  }
  assert.not(await readsContent())
  await w.rewrite('maps/', (bytes) => {
    const packs = decodeDocument(sha256, 'map', bytes, 'map').packs.map((pack) => ({...pack, stamp: undefined}))
    return encodeDocument(sha256, 'map', {packs})
  })
  assert.equal([await readsContent(), await readsContent()], [true, false])
})

test.run()

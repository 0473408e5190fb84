import {readFileSync} from 'node:fs'
import {gc, publish, verify} from 'sfa'
import * as assert from 'uvu/assert'
import {resolveWhole} from '#src/artifacts/names/resolve.js'
import {connect} from '../../server/site.js'
import {flipBit} from '../../store/site.js'
import {label, packsOf, storeWorkspace} from '../../support/artifacts.js'
import {noise, sha256} from '../../support/disk.js'
import {suite} from '../../support/suite.js'

const test = suite('verify')

test('a damaged frame with entries of many versions gets each of them named, and no other', async (t) => {
  const w = await storeWorkspace(t)
  const common = noise(20_000).toString('hex')
  const contents = Array.from({length: 24}, (_, i) => Buffer.from(`${i}${common}`))
  const versions = []
  for (const [i, content] of contents.entries()) versions.push(await w.put(`app-${i % 3}`, content))
  await gc(w.store)
  await w.put('other', noise(1000, 'other'))

  const objects = await w.store.objects([(await resolveWhole(w.store, 'app-0')).ref])
  const frames = []
  for await (const {frame} of objects.readFrames(contents.map(sha256))) frames.push(Buffer.from(frame))
  assert.is(frames.length, 1)
  const pack = packsOf(w.store.location).find((path) => readFileSync(path).includes(frames[0]))
  flipBit(pack, readFileSync(pack).indexOf(frames[0]) + 100)

  const {ok, checked, damaged} = await verify(w.store)
  assert.equal([ok, checked, damaged.map(label).sort()], [false, 25, versions.map(label).sort()])
})

test('a damaged artifact that has two versions is named as both, and not again for its pin', async (t) => {
  const w = await storeWorkspace(t)
  const content = noise(5000)
  const remote = await connect(t, w.path('remote'))
  await w.put('app', content, {remote, pin: 'prod'})
  await w.put('app', 'second', {remote})
  await publish(w.store, 'app@1', remote)
  const pack = packsOf(remote.location).find((path) => readFileSync(path).includes(content))
  flipBit(pack, readFileSync(pack).indexOf(content))
  const {checked, damaged} = await verify(remote)
  assert.equal([checked, damaged.map(label)], [2, ['app@1', 'app@3']])
})

test.run()

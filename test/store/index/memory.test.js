// A large index is unmapped and committed in steps. Here a budget that is always spent does that to a small one.
import {cpSync} from 'node:fs'
import {gc, push, remove} from 'sfa'
import * as assert from 'uvu/assert'
import {Database} from '#src/store/index/lmdb.js'
import {MappingBudget} from '#src/store/index/mapping-budget.js'
import {StoreIndex} from '#src/store/index/store-index.js'
import {noise, sha256} from '../../support/disk.js'
import {suite} from '../../support/suite.js'
import {assertContent, assertSound, site} from '../site.js'

const test = suite('the memory of a large index')

function replace(t, object, name, make) {
  const original = object[name]
  object[name] = make(original)
  t.after(() => (object[name] = original))
}

/** A store with a pack that gc has to rewrite, and the ids of the files that stay. */
async function sparseStore(t) {
  const s = site(t)
  const store = await s.open()
  const files = Object.fromEntries(Array.from({length: 300}, (_, i) => [`file-${i}`, noise(100, `${i}`)]))
  await push(store, s.tree('old', {...files, large: noise(200_000)}))
  await push(store, s.tree('new', files))
  await remove(store, 'old')
  return {s, store, files}
}

test("each step of gc's change to the index leaves every object where a reader finds it", async (t) => {
  const {store, files} = await sparseStore(t)
  const ids = Object.values(files).map(sha256)
  const packsPerStep = []
  let lookups = 0
  replace(t, MappingBudget.prototype, 'spend', () => (count) => count > 100 || ++lookups % 200 === 0)
  replace(t, Database.prototype, 'unmap', (unmap) => {
    return function () {
      unmap.call(this)
      const index = new StoreIndex(this)
      packsPerStep.push(new Set(ids.map((id) => index.locate(id)?.pack)))
    }
  })
  await gc(store, {compact: true})
  assert.ok(
    packsPerStep.some(({size}) => size > 1),
    'some step had moved only a part',
  )
  assert.not.ok(packsPerStep.some((packs) => packs.has(undefined)))
  await assertSound(store)
  await assertContent(store, 'new:file-299', files['file-299'])
})

test('a change to the index that fails after its first step loses nothing', async (t) => {
  const {s, store, files} = await sparseStore(t)
  let failures = 0
  replace(t, MappingBudget.prototype, 'spend', () => (count) => count > 100 && failures === 0)
  replace(t, Database.prototype, 'unmap', () => () => {
    failures++
    cpSync(s.file(), s.path('crashed'), {recursive: true})
    throw new Error('No more')
  })
  await gc(store, {compact: true})
  assert.is(failures, 1)
  for (const each of [store, await s.open('crashed')]) {
    await assertSound(each)
    await assertContent(each, 'new:file-299', files['file-299'])
  }
})

test.run()

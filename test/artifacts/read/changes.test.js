import fc from 'fast-check'
import {diff} from 'sfa'
import * as assert from 'uvu/assert'
import {parseRef} from '#src/artifacts/names/resolve.js'
import {changesBetween} from '#src/artifacts/read/changes.js'
import {openRef} from '#src/artifacts/read/listing.js'
import {toArray} from '#src/platform/pipeline.js'
import {storeWorkspace} from '../../support/artifacts.js'
import {suite} from '../../support/suite.js'

const test = suite('changes between trees')

/** Files by path. A name is a file in one tree and a directory in another. */
const tree = (depth) =>
  fc.dictionary(
    fc.constantFrom('a', 'a-', 'b'),
    depth === 0 ? fc.constantFrom('1', '2') : fc.oneof(fc.constantFrom('1', '2'), tree(depth - 1)),
    {minKeys: 1},
  )
const flat = (node, path) =>
  typeof node === 'string'
    ? [[path, node]]
    : Object.entries(node).flatMap(([name, child]) => flat(child, path ? `${path}/${name}` : name))

test('they are the files that diff finds, and can be continued after any of them', async (t) => {
  const w = await storeWorkspace(t)
  const trees = fc.sample(tree(2), {seed: 1, numRuns: 25})
  for (const [n, each] of trees.entries()) await w.putTree(`t${n}`, Object.fromEntries(flat(each)))
  for (let n = 1; n < trees.length; n++) {
    const sides = await Promise.all([n - 1, n].map((each) => openRef(w.store, parseRef(`t${each}`))))
    const paths = async (cursor) => (await toArray(changesBetween(...sides, cursor))).map(({path}) => path)
    const all = await paths()
    assert.equal(
      all.toSorted(),
      (await diff(w.store, `t${n - 1}`, `t${n}`)).changes.map(({path}) => path),
    )
    for (const [i, cursor] of all.entries()) assert.equal(await paths(cursor), all.slice(i + 1))
  }
})

test('an equal directory is never read', async (t) => {
  const w = await storeWorkspace(t)
  for (const text of ['1', '2']) await w.putTree(text, {'same/deep/file': 'x', changed: text})
  const asked = []
  const open = async (ref) => {
    const opened = await openRef(w.store, parseRef(ref))
    return {...opened, objects: {readFrames: (ids) => (asked.push(...ids), opened.objects.readFrames(ids))}}
  }
  const sides = [await open('1'), await open('2')]
  assert.is((await toArray(changesBetween(...sides))).length, 1)
  assert.equal(
    asked,
    sides.map(({node}) => node.id),
  )
})

test.run()

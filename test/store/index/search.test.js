import fc from 'fast-check'
import {copy, gc, label, list, pin, reindex, remove} from 'sfa'
import * as assert from 'uvu/assert'
import {ifPossible} from '#src/base/error.js'
import {Glob} from '#src/base/glob.js'
import {nameTerms} from '#src/format/storage/search-terms.js'
import {toArray} from '#src/platform/pipeline.js'
import {label as labelOf, storeWorkspace} from '../../support/artifacts.js'
import {suite} from '../../support/suite.js'

const test = suite('the index of names and labels')

const candidates = async (store, ...terms) =>
  (await toArray(store.searchVersions([terms], ''))).flatMap(({ref}) => ref?.key ?? [])

test('a search gives what a scan does, through pushes, labels, pins, removals, gc and a rebuild', async (t) => {
  const w = await storeWorkspace(t)
  const value = fc.constantFrom('x', 'y')
  const steps = fc.sample(fc.tuple(fc.nat(9), fc.constantFrom('a', 'a/b', 'b/c'), value, value), {seed: 1, numRuns: 80})
  for (const [step, [kind, name, os, state]] of steps.entries()) {
    const [latest] = (await list(w.store, {glob: name})).artifacts
    if (kind < 4 || !latest) await w.put(name, String(step), {labels: {os}})
    else if (kind < 7) await label(w.store, name, {labels: {state}})
    else if (kind === 7) await pin(w.store, name, {force: true})
    else if (kind === 8 && latest.pins.length === 0) await remove(w.store, labelOf(latest))
    else await (os === 'x' ? gc : reindex)(w.store)

    const {artifacts} = await list(w.store)
    const keys = (matches) => artifacts.filter(matches).map((each) => `version/${labelOf(each)}`)
    assert.equal(
      await candidates(w.store, `state=${state}`),
      keys(({labels}) => labels.state === state),
    )
    assert.equal(
      await candidates(w.store, '/b', `os=${os}`),
      keys((each) => each.name.includes('b') && each.labels.os === os),
    )
  }
})

test('a label that arrives with its version, or on an artifact with two numbers, is found', async (t) => {
  const w = await storeWorkspace(t)
  const other = await w.open('other')
  for (const content of ['1', '2']) await w.put('a', content)
  await label(w.store, 'a@1', {labels: {early: 'yes'}})
  for (const ref of ['a@1', 'a@2', 'a@1']) await copy(w.store, ref, other)
  await label(other, 'a', {labels: {late: 'yes'}})
  for (const term of ['early=yes', 'late=yes'])
    assert.equal(await candidates(other, term), ['version/a@3', 'version/a@1'])
})

test('a page that stops at its bound goes on without a gap', async (t) => {
  const w = await storeWorkspace(t)
  for (let n = 0; n < 12; n++) await w.put(n % 5 === 0 ? `rare${n}` : `common${n}`)
  const pages = []
  for (let after; after !== null; after = pages.at(-1).next)
    pages.push(await list(w.store, {glob: '*are*', maxExamined: 3, after}))
  assert.ok(pages.length > 2)
  assert.equal(
    pages.flatMap(({artifacts}) => artifacts.map(labelOf)),
    ['rare10@1', 'rare5@1', 'rare0@1'],
  )
})

test("every name that a glob matches has the glob's terms", () => {
  const glob = fc.array(fc.constantFrom('a', 'b', '/', '/', '*', '**', '?', '{a,b/}', '{,/**}', '[a]', '\\a', './'), {
    minLength: 1,
    maxLength: 6,
  })
  const names = ['a', 'b', 'ab', 'a/a', 'a/b', 'b/a', 'aa/b', 'a/ab', 'b/a/b', 'a/b/a']
  assert.equal(nameTerms('**/a/b{,/**}'), ['/a', '/b'])
  fc.assert(
    fc.property(glob, (parts) => {
      const compiled = ifPossible(() => new Glob(parts.join('')))
      for (const name of names.filter((each) => compiled?.matches(each)))
        assert.ok(
          nameTerms(parts.join('')).every((term) => nameTerms(name).includes(term)),
          name,
        )
    }),
    {seed: 1, numRuns: 5000},
  )
})

test.run()

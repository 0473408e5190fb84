import fc from 'fast-check'
import * as assert from 'uvu/assert'
import {regroupedPrefix} from '#src/format/storage/regrouped.js'
import {chooseGenerations} from '#src/objects/regroup/generations.js'
import {FEATURES, likeness, sketch} from '#src/objects/regroup/sketch.js'
import {noise} from '../../support/disk.js'
import {lookAlike} from '../../support/look-alikes.js'
import {suite} from '../../support/suite.js'

const test = suite('finding look-alikes')

function alike(...both) {
  const [a, b] = both.map(() => new Int32Array(FEATURES))
  sketch(both[0], a)
  sketch(both[1], b)
  return likeness(a, b)
}

test('sketches tell look-alikes from strangers, at any size and offset', () => {
  const property = fc.property(fc.integer({min: 500, max: 100_000}), fc.nat(40), fc.nat(), (length, shift, seed) => {
    const bytes = lookAlike(length, 1, seed)
    assert.is(alike(bytes, bytes), 1)
    assert.ok(alike(bytes, lookAlike(length, 2, seed).subarray(shift)) > 0.6)
    assert.is(alike(bytes, noise(length, `not ${seed}`)), 0)
  })
  fc.assert(property, {seed: 1, numRuns: 50})
})

test('what is too short or too plain to have features is like nothing', () => {
  for (const bytes of [Buffer.alloc(0), noise(31), Buffer.alloc(50_000)]) assert.is(alike(bytes, bytes), 0)
})

const MB = 1_000_000
const pack = (name, size = MB) => ({name, size, entries: size / 1000})
const choose = (packs, options) =>
  chooseGenerations(packs, {isExamined: (name) => name.startsWith('old'), sparse: new Set(), ...options}).map((each) =>
    each.map(({pack}) => pack.name),
  )

test('a plain gc takes what is new, and a bounded amount of what is old', () => {
  assert.equal(choose([pack('old-1'), pack('old-2')]), [])
  assert.equal(choose([pack('new', 1000), pack('old-1')]), [])
  const packs = [pack('new'), pack('old-1', 10 * MB), pack('old-2', 10 * MB), pack('old-3')]
  assert.equal(choose(packs), [['new', 'old-1', 'old-3']])
  assert.equal(choose(packs, {aggressive: true}), [packs.map(({name}) => name)])
})

test('generations are bounded, and those without work are left out', () => {
  const [a, b, c] = ['a', 'b', 'c'].map((letter) => regroupedPrefix(true) + letter)
  const packs = ['new-1', 'new-2', 'new-3', a, b, c].map((name) => pack(name))
  for (const bound of [{mostBytes: 2 * MB}, {mostEntries: 2000}])
    assert.equal(choose(packs, {...bound, aggressive: true}), [
      ['new-1', 'new-2'],
      ['new-3', a],
    ])
  assert.equal(choose(packs.slice(3), {aggressive: true}), [])
  assert.equal(choose(packs.slice(3), {sparse: new Set([b])}), [[b]])
})

test.run()

import * as assert from 'uvu/assert'
import {suite} from '../support/suite.js'
import {alternate, median} from './measure.js'
import {targetsOf} from './suites/local.js'

const test = suite('benchmark')

function figures([push, unchanged, pull], size, memory) {
  const step = (seconds) => ({seconds, memory})
  return {push: step(push), 'unchanged push': step(unchanged), pull: step(pull), size}
}

const verdicts = (byTool) => targetsOf([{workload: 'series', byTool}]).map(({met}) => met)

test('a median is the middle value, or the mean of the middle two', () => {
  assert.is(median([10, 1, 2]), 2)
  assert.is(median([10, 1, 2, 4]), 3)
})

test('each round starts with the next tool', () => {
  assert.is(Array.from(alternate(['a', 'b', 'c'], 3), ([tool]) => tool).join(''), 'abcbcacab')
})

test('a target is met only on the right side of its bound', () => {
  const restic = figures([2, 2, 2], 100, 1e6)
  assert.equal(verdicts({restic, sfa: figures([1, 2, 3], 60, 300e6)}), [true, false, false, true, false])
  assert.equal(verdicts({restic, sfa: figures([3, 1, 1], 61, 299e6)}), [false, true, true, false, true])
})

test('without restic, only the memory target is judged', () => {
  assert.equal(verdicts({sfa: figures([1, 1, 1], 1, 1e6)}), [undefined, undefined, undefined, undefined, true])
})

test.run()

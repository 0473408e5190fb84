import {pull, push} from 'sfa'
import * as assert from 'uvu/assert'
import {noise, snapshot} from '../support/disk.js'
import {suite} from '../support/suite.js'
import {workspace} from '../support/workspace.js'

const test = suite('round trip')

test('a directory comes back identical, and pushing it again adds nothing', async (t) => {
  const w = workspace(t)
  const store = await w.open()
  const source = w.tree('dist', {'a.txt': 'text', 'lib/large.bin': noise(3_000_000), 'lib/link': {link: '../a.txt'}})
  const first = await push(store, source)
  await pull(store, 'dist', w.path('out'))
  assert.equal(snapshot(w.path('out')), snapshot(source))

  const second = await push(store, source)
  assert.equal([second.version, second.digest, second.addedBytes], [2, first.digest, 0])
})

test.run()

import {once} from 'node:events'
import * as assert from 'uvu/assert'
import {MiB} from '../support/artifacts.js'
import {suite} from '../support/suite.js'
import {workspace} from '../support/workspace.js'

const test = suite('CLI progress')

test('long work without a terminal reports in plain lines on stderr, and stdout is still the id alone', async (t) => {
  const w = workspace(t)
  const {child, done} = w.start(['push', '-', '--name', 'f'])
  const feeding = setInterval(() => child.stdin.write(Buffer.alloc(MiB)), 100)
  t.after(() => clearInterval(feeding))
  await once(child.stderr, 'data')
  clearInterval(feeding)
  child.stdin.end()
  const {status, stdout, stderr} = await done
  assert.is(status, 0)
  assert.match(stdout, /^[0-9a-f]{64}\n$/)
  assert.match(stderr, /^sfa: storing [\d.]+ MB\n$/)
})

test.run()

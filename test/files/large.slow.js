import {execFileSync, spawnSync} from 'node:child_process'
import {closeSync, openSync, readFileSync, statSync, truncateSync, writeSync} from 'node:fs'
import {pull, push, stats} from 'sfa'
import * as assert from 'uvu/assert'
import {MiB, storeWorkspace} from '../support/artifacts.js'
import {noise} from '../support/disk.js'
import {suite} from '../support/suite.js'
import {workspace} from '../support/workspace.js'

const test = suite('large files')

const GiB = 1024 * MiB
const checksum = (path) => execFileSync('sha256sum', [path], {encoding: 'utf8'}).slice(0, 64)

function sparseFile(path, size, marks) {
  const fd = openSync(path, 'w')
  for (const [position, bytes] of marks) writeSync(fd, bytes, 0, bytes.length, position)
  closeSync(fd)
  truncateSync(path, size)
}

test(
  'a file of 4 GiB and a byte keeps its checksum, within 300 MB of memory',
  async (t) => {
    const w = workspace(t)
    // Marks straddle the offsets at which 32-bit arithmetic goes wrong.
    const marks = [
      [0, noise(400 * MiB)],
      [2 * GiB - 500, noise(1000, 1)],
      [4 * GiB - 999, noise(1000, 2)],
    ]
    sparseFile(w.path('large'), 4 * GiB + 1, marks)
    // A child's getrusage would include this process's memory from before the exec.
    w.tree('.', {
      'peak.cjs': `const fs = require('fs')
process.on('exit', () => fs.writeFileSync('peak', /VmHWM:\\s*(\\d+)/.exec(fs.readFileSync('/proc/self/status', 'utf8'))[1]))`,
    })
    const expected = checksum(w.path('large'))
    for (const args of [
      ['push', 'large'],
      ['pull', 'large', 'out'],
    ]) {
      const {status, json, stdout} = await w.sfa([...args, '--json'], {env: {NODE_OPTIONS: '--require ./peak.cjs'}})
      assert.equal([status, json.digest, json.bytes], [0, expected, 4 * GiB + 1], stdout)
      const peak = 1024 * Number(readFileSync(w.path('peak'), 'utf8'))
      assert.ok(peak > 0 && peak < 300e6, `${args[0]} took ${peak} bytes`)
    }
    assert.is(spawnSync('cmp', [w.path('large'), w.path('out')]).status, 0)
  },
  {timeout: 900_000},
)

for (const [where, position] of [
  ['before', GiB],
  ['after', 0],
]) {
  test(
    `a 1 GiB hole ${where} one byte is small in the store and at the destination`,
    async (t) => {
      const w = await storeWorkspace(t)
      sparseFile(w.path('sparse'), GiB + 1, [[position, Buffer.from('x')]])
      await push(w.store, w.path('sparse'))
      assert.ok((await stats(w.store)).storedBytes < MiB)
      await pull(w.store, 'sparse', w.path('out'))
      assert.ok(statSync(w.path('out')).blocks * 512 < MiB)
      assert.is(spawnSync('cmp', [w.path('sparse'), w.path('out')]).status, 0)
    },
    {timeout: 300_000},
  )
}

test.run()

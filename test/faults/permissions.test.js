import {readdirSync} from 'node:fs'
import * as assert from 'uvu/assert'
import {label, MiB} from '../support/artifacts.js'
import {noise, snapshot} from '../support/disk.js'
import {asStranger, isRoot, noStranger} from '../support/stranger.js'
import {suite} from '../support/suite.js'
import {workspace} from '../support/workspace.js'

const test = suite('without permission')

const skip = noStranger

test(
  'an unreadable file or directory fails the push by name, and can be excluded',
  async (t) => {
    const w = workspace(t)
    const locked = {small: {content: 'x', mode: 0}, large: {content: noise(3 * MiB), mode: 0}, 'dir/': {mode: 0}}
    const sources = Object.entries(locked).map(([name, entry], i) => w.tree(`d${i}`, {readable: 'x', [name]: entry}))
    const user = asStranger(w)
    for (const source of sources) {
      const {status, json} = await w.sfa(['push', source, '--json'], user)
      assert.equal([status, json.error.code], [1, 'io'])
      assert.match(json.error.message, /d0\/small|d1\/large|d2\/dir/)
    }
    assert.is((await w.sfa(['push', 'd2', '--exclude', 'dir'], user)).status, 0)
    assert.equal((await w.sfa(['list', '--json'], user)).json.artifacts.map(label), ['d2@1'])
  },
  {skip},
)

test(
  'read-only directories are restored, and an unwritable destination is io',
  async (t) => {
    const w = workspace(t)
    w.tree('d', {'ro/f': {content: 'x', mode: 0o400}, 'ro/': {mode: 0o555}})
    w.tree('.', {'locked/': {mode: 0o555}})
    const user = asStranger(w)
    await w.sfa(['push', 'd'], user)
    assert.is((await w.sfa(['pull', 'd', 'out'], user)).status, 0)
    assert.equal(snapshot(w.path('out')), snapshot(w.path('d')))
    const {status, json} = await w.sfa(['pull', 'd', 'locked', '--json'], user)
    assert.equal([status, json.error.code, readdirSync(w.path('locked'))], [1, 'io', []])
  },
  {skip},
)

test(
  'a newer version can be pulled over read-only directories that an earlier pull made',
  async (t) => {
    const w = workspace(t)
    w.tree('v1', {'ro/f': 'one', 'ro/gone': '', 'ro/': {mode: 0o555}})
    w.tree('v2', {'ro/f': 'two', 'ro/added': '', 'ro/': {mode: 0o555}})
    const user = asStranger(w)
    for (const name of ['v1', 'v2']) {
      await w.sfa(['push', name], user)
      const {status, stderr} = await w.sfa(['pull', name, 'out', '--exact'], user)
      assert.equal([status, stderr], [0, ''])
    }
    assert.equal(snapshot(w.path('out')), snapshot(w.path('v2')))
  },
  {skip},
)

test(
  'a uid with no passwd entry, no SHELL and no HOME can use a store that it names',
  async (t) => {
    const w = workspace(t)
    w.tree('d', {f: 'x'})
    const options = {
      ...asStranger(w),
      env: {SHELL: undefined, HOME: undefined, USER: undefined, SFA_CONFIG_DIR: undefined},
    }
    for (const args of [['--help'], ['push', 'd'], ['pull', 'd', 'out']]) {
      const {status, stderr} = await w.sfa(args, options)
      assert.equal([status, stderr], [0, ''])
    }
  },
  {skip: skip || (!isRoot && 'changing uid needs root')},
)

test.run()

import {readdirSync, readFileSync, writeFileSync} from 'node:fs'
import {download} from 'sfa'
import * as assert from 'uvu/assert'
import {noise} from '../support/disk.js'
import {suite} from '../support/suite.js'
import {fails} from '../support/workspace.js'
import {faultyProxy} from './proxy.js'
import {connect, put, servedWorkspace} from './site.js'

const test = suite('download from a server')

test('a download needs a token, is exact, and refuses a file that exists or appears meanwhile', async (t) => {
  const w = await servedWorkspace(t)
  const content = noise(400_000)
  await put(w.served, 'a', content)
  const parent = w.tree('parent', {})
  const [exact, raced] = [w.path('parent/exact'), w.path('parent/raced')]
  await fails('unauthorized', download(await connect(t, w.url), 'a', exact))
  await download(w.remote, 'a', exact)
  assert.ok(content.equals(readFileSync(exact)))
  await fails('destination-exists', download(w.remote, 'a', exact))

  async function appear({response, forward}) {
    const {body} = await forward()
    if (body.length > content.length) writeFileSync(raced, 'mine')
    response.end(body)
  }
  const proxy = await faultyProxy(t, w.url, {'objects/read': appear})
  await fails('destination-exists', download(await connect(t, proxy.url, {token: w.admin}), 'a', raced))
  assert.equal([readFileSync(raced, 'utf8'), readdirSync(parent)], ['mine', ['exact', 'raced']])
})

test.run()

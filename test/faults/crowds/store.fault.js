import {createToken, list} from 'sfa'
import * as assert from 'uvu/assert'
import {startServer} from '../../server/site.js'
import {snapshot} from '../../support/disk.js'
import {suite} from '../../support/suite.js'
import {workspace} from '../../support/workspace.js'
import {everything} from '../extent.js'
import {audit, debrisIn, empty, report} from './audit.js'
import {Crowd, noNamespaces, OWN_NAMESPACE} from './crowd.js'

const test = suite('a crowd on one store')

test(
  '64 processes, some in other PID namespaces and some killed, lose nothing that was acknowledged',
  async (t) => {
    const w = workspace(t)
    const store = await w.open()
    const crowd = new Crowd(w, {size: 64, killing: true})
    await crowd.prepare(store)
    await crowd.run(everything ? 8 : 2)
    await crowd.makeUpForLuck()

    assert.is(crowd.mostAtOnce, 64)
    assert.ok(crowd.log.some(({outcome}) => outcome === 'killed'))
    await audit(w, crowd, store, {atomic: true})
    await empty(store)
    assert.equal(debrisIn(w.path('store')), [])
    report(crowd, 'by 64 processes on one store')
  },
  {skip: noNamespaces, timeout: 900_000},
)

test(
  'a server that is process 1 of its namespace does not keep out others with that id',
  async (t) => {
    const w = workspace(t)
    const served = await w.open('served')
    const {token} = await createToken(served, {admin: true})
    const contained = {prefix: OWN_NAMESPACE, env: {SFA_STORE: w.path('served'), SFA_TOKEN: token}}
    const {url} = await startServer({...w, start: (args) => w.start(args, contained)})
    assert.is((await w.sfa(['list', '--remote', url], contained)).status, 0)
    const source = w.tree('app', {main: 'content'})
    for (const line of ['push app', 'pull app out', 'pin app', 'verify', 'gc', 'stats']) {
      const {status, stderr} = await w.sfa(line.split(' '), contained)
      assert.equal([status, stderr], [0, ''], line)
    }
    assert.equal(snapshot(w.path('out')), snapshot(source))
    assert.match((await w.sfa(['list', '--remote', url], contained)).stdout, /app@1/)
    assert.is((await list(served)).artifacts.length, 1)
  },
  {skip: noNamespaces},
)

test.run()

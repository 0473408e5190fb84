import {readdirSync} from 'node:fs'
import {setTimeout} from 'node:timers/promises'
import {createToken} from 'sfa'
import * as assert from 'uvu/assert'
import {connect, startServer, withoutLog} from '../../server/site.js'
import {freePorts} from '../../support/s3-servers.js'
import {suite, tally} from '../../support/suite.js'
import {workspace} from '../../support/workspace.js'
import {everything} from '../extent.js'
import {audit, debrisIn, empty, report} from './audit.js'
import {Crowd} from './crowd.js'

const test = suite('a crowd on one server')

/** The packs that have arrived and are not yet committed. */
function uploadsIn(w) {
  try {
    return readdirSync(w.path('served/packs/.scratch'), {recursive: true}).filter((path) => path.endsWith('.pack'))
  } catch (error) {
    if (error.code === 'ENOENT') return []
    throw error
  }
}

/** Kills the server at a moment when it holds an upload, unless the crowd finishes first. Returns the uploads cut off. */
async function killMidUpload(w, {child, done}, crowd) {
  const abandoned = uploadsIn(w)
  const underWay = () => uploadsIn(w).filter((path) => !abandoned.includes(path))
  for (; crowd.running.length > 0; await setTimeout(20)) {
    if (underWay().length === 0) continue
    // Stopped, it cannot finish the upload between the look and the kill.
    child.kill('SIGSTOP')
    await setTimeout(20)
    if (underWay().length > 0) {
      for (const entry of crowd.running) entry.sawOutage = true
      child.kill('SIGKILL')
      await done
      return underWay().length
    }
    child.kill('SIGCONT')
  }
  return 0
}

test(
  '64 clients lose nothing that was acknowledged when the server is killed mid-upload and restarted',
  async (t) => {
    const w = workspace(t)
    const served = await w.open('served')
    const {token} = await createToken(served, {admin: true})
    const [port] = await freePorts(1)
    const listen = async () => startServer({...w, start: (args) => w.start(args.with(-1, `127.0.0.1:${port}`))})
    let server = await listen()
    // Half of the clients wait for the server to return, and half give up at once.
    const isPatient = (member) => member % 4 < 2
    const spawnOptions = (member) => ({
      env: {
        SFA_REMOTE: server.url,
        SFA_TOKEN: token,
        SFA_STORE: w.path(`store-${member}`),
        SFA_RETRIES: isPatient(member) ? '20' : '0',
        SFA_IDLE_TIMEOUT: '5m',
      },
    })
    const crowd = new Crowd(w, {size: 64, spawnOptions})
    await crowd.prepare(served)

    for (let outages = 0, round = 0; outages < (everything ? 3 : 1); round++) {
      assert.ok(round - outages < 3, 'No upload was ever under way')
      const finished = crowd.run(1)
      const cutOff = await killMidUpload(w, server, crowd)
      if (server.child.signalCode) server = await listen()
      await finished
      if (cutOff === 0) continue
      outages++
      tally('kills of the server')
      tally('uploads that they cut off', cutOff)
    }

    assert.is(crowd.mostAtOnce, 64)
    const failed = crowd.log.filter(({outcome}) => outcome === 'unavailable')
    assert.equal(
      failed.filter(({member}) => isPatient(member)).map(({result}) => result.error.message),
      [],
    )
    const repeat = async (entry) => {
      if (entry.kind !== 'push') return crowd.perform(entry, entry.args)
      await crowd.perform(entry, ['retry', entry.result.error.details.id])
      entry.result = entry.result?.published?.[0] ?? entry.result
    }
    await Promise.all(failed.map(repeat))
    assert.equal(
      failed.filter(({outcome}) => outcome === 'unavailable').map(({args}) => args),
      [],
    )
    tally('commands repeated after an outage', failed.length)
    await crowd.makeUpForLuck()

    await audit(w, crowd, await connect(t, server.url, {token, retries: 4}), {atomic: true})
    server.child.kill('SIGTERM')
    const {status, stderr} = await server.done
    assert.equal([status, withoutLog(stderr).replace(/^warning: Waiting for another (gc|process) .*\n/gm, '')], [0, ''])
    await empty(served)
    assert.equal(debrisIn(w.path('served')), [])
    report(crowd, 'by 64 clients of one server')
  },
  {timeout: everything ? 2_700_000 : 900_000},
)

test.run()

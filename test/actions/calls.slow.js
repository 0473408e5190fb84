import * as assert from 'uvu/assert'
import {suite} from '../support/suite.js'
import {github} from './runner.js'

const test = suite('two calls of one reusable workflow')

const token = (claims) => `header.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.signature`
const SILENT = {ACTIONS_ORCHESTRATION_ID: ''}

/** The ways in which a job learns of its caller. Each gives the job's context, and its steps' further inputs. */
const RUNNERS = {
  'the variable': (caller) => [{callers: ['release', caller]}],
  "the job's token": (caller, attempt) => {
    const claims = {[attempt === 1 ? 'orchid' : 'orch_id']: `plan-${attempt}.${caller}.build.__default`}
    return [{env: {...SILENT, ACTIONS_RUNTIME_TOKEN: token(claims)}}]
  },
  'the input': (caller) => [{env: SILENT}, {caller}],
}

for (const [source, runner] of Object.entries(RUNNERS)) {
  test(`told apart by ${source}, a rerun replaces and hides only its own call's artifacts`, async (t) => {
    const w = github(t)
    const upload = (caller, attempt, files, refusal) => {
      const [context, more] = runner(caller, attempt)
      const [job, inputs] = [w.job(files, {...context, attempt}), {path: '*.bin', archive: false, ...more}]
      return refusal ? job.refuses('upload', inputs, refusal) : job.uses('upload', inputs)
    }
    await Promise.all([upload('arm', 1, {'arm.bin': 'first'}), upload('x64', 1, {'x64.bin': 'first'})])
    await upload('x64', 2, {'arm.bin': 'of x64'}, /has an artifact arm.bin already/)
    await upload('x64', 2, {})
    assert.equal(await w.downloaded({'merge-multiple': true}), {'arm.bin': 'first'})
    await upload('arm', 3, {'arm.bin': 'second'})
    assert.equal(await w.downloaded({'merge-multiple': true}), {'arm.bin': 'second'})
  })
}

test('where the calls cannot be told apart, a rerun fails and changes nothing', async (t) => {
  const w = github(t)
  await w.job({file: 'first'}, {env: SILENT}).uses('upload', {path: 'file'})
  const reruns = [
    [{file: 'second'}, SILENT],
    [{}, {ACTIONS_ORCHESTRATION_ID: 'of.another.shape'}],
    [{file: 'second'}, {}],
  ]
  for (const [files, env] of reruns)
    await w.job(files, {attempt: 2, env}).refuses('upload', {path: 'file'}, /does not say whether this job did/)
  assert.equal(await w.downloaded(), {file: 'first'})
})

test.run()

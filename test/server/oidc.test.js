import {once} from 'node:events'
import {readFileSync, writeFileSync} from 'node:fs'
import {get} from 'node:http'
import {generateKeyPair, UnsecuredJWT} from 'jose'
import {list, serve, share} from 'sfa'
import * as assert from 'uvu/assert'
import {readOidcRules, rightsOf} from '#src/server/access/oidc-rules.js'
import {freePorts} from '../support/s3-servers.js'
import {suite} from '../support/suite.js'
import {fails, workspace} from '../support/workspace.js'
import {startIssuer} from './issuer.js'
import {connect, put, read, servedWorkspace, versionsOf} from './site.js'

const test = suite('OIDC')
const EXAMPLE = readFileSync(new URL('../../docs/examples/oidc.yml', import.meta.url), 'utf8')
const REQUEST = {repository_id: '123456789', event_name: 'pull_request', ref: 'refs/pull/812/merge'}
const MAIN = {repository_id: '123456789', event_name: 'push', ref: 'refs/heads/main'}

/** A connection that is kept would be dead after a restart. */
const statusAt = async (url) => (await once(get(url, {agent: false}), 'response'))[0].resume().statusCode

/** A server with the manual's rules, for an issuer on loopback. */
async function trusting(t, issuer, {audience = 'sfa', listen = '127.0.0.1:0'} = {}) {
  const rules = EXAMPLE.replaceAll('https://token.actions.githubusercontent.com', issuer.url).replaceAll(
    'https://sfa.example.com',
    audience,
  )
  const w = await servedWorkspace(t, ({tree}) => ({oidc: `${tree('settings', {'oidc.yml': rules})}/oidc.yml`, listen}))
  return {...w, job: async (claims, ...signing) => connect(t, w.url, {token: await issuer.sign(claims, ...signing)})}
}

test("a job gets the rights of its claims, and its share link outlasts its token but not the server's rule", async (t) => {
  const w = await trusting(t, await startIssuer(t))
  const [request, main] = [await w.job(REQUEST), await w.job(MAIN)]
  await put(main, 'dist/app', 'release', {pin: 'release/1'})
  assert.ok((await put(request, 'pr/812/app')).expiresAt)
  for (const name of ['pr/813/app', 'dist/app']) await fails('unauthorized', put(request, name))
  assert.is(String(await read(request, 'dist/app')), 'release')
  assert.equal(await versionsOf(w.served), ['dist/app@1', 'pr/812/app@1'])
  assert.ok(w.log.some(({token, subject}) => /^oidc-/.test(token) && subject === 'job'))

  const {url, expiresAt} = await share(request, 'pr/812/app')
  assert.ok(Date.parse(expiresAt) > Date.now() + 86_400_000)
  await w.restart()
  assert.is(await statusAt(url), 200)
  const rules = readFileSync(w.path('settings/oidc.yml'), 'utf8')
  for (const changed of [rules.replaceAll('123456789', '1'), rules]) {
    writeFileSync(w.path('settings/oidc.yml'), changed)
    await w.restart()
    assert.is(await statusAt(url), 404)
  }
})

test('a token is refused unless its issuer, key, audience, time and claims are all right', async (t) => {
  const [issuer, other] = [await startIssuer(t), await startIssuer(t)]
  const w = await trusting(t, issuer)
  const now = Math.floor(Date.now() / 1000)
  const refused = [
    ...[{aud: 'other'}, {aud: undefined}, {exp: now - 60}, {exp: undefined}, {nbf: now + 600}].map((wrong) =>
      issuer.sign({...MAIN, ...wrong}),
    ),
    ...[
      {repository_id: '1'},
      {repository_id: undefined},
      {repository_id: ['123456789']},
      {ref: 'refs/heads/main-2'},
    ].map((wrong) => issuer.sign({...MAIN, ...wrong})),
    issuer.sign(MAIN, (await generateKeyPair('ES256')).privateKey),
    issuer.sign(MAIN, new Uint8Array(32), {alg: 'HS256', kid: 'first'}),
    new UnsecuredJWT({...MAIN, iss: issuer.url, aud: 'sfa', exp: now + 300}).encode(),
    other.sign(MAIN),
    'a.b.c',
  ]
  for (const token of await Promise.all(refused)) await fails('unauthorized', list(await connect(t, w.url, {token})))
  assert.equal([issuer.requests, other.requests], [['/.well-known/openid-configuration', '/keys'], []])
})

test('an issuer that is down makes a job wait, and stored tokens go on working', async (t) => {
  const issuer = Object.assign(await startIssuer(t), {isDown: true})
  const w = await trusting(t, issuer)
  assert.match((await fails('unavailable', list(await w.job(MAIN)))).message, 'cannot get the keys')
  await put(w.remote, 'a')
})

test('a GitHub job with no secret asks its runner for a token that only this server accepts', async (t) => {
  const [issuer, [port]] = [await startIssuer(t, REQUEST), await freePorts(1)]
  const w = await trusting(t, issuer, {audience: `http://127.0.0.1:${port}`, listen: `127.0.0.1:${port}`})
  const env = {
    SFA_REMOTE: w.url,
    ACTIONS_ID_TOKEN_REQUEST_URL: `${issuer.url}/token?api-version=2`,
    ACTIONS_ID_TOKEN_REQUEST_TOKEN: 'of-the-runner',
  }
  const {status, stderr} = await w.sfa(['push', '-', '--name', 'pr/812/log'], {env, input: 'log'})
  assert.is(status, 0, stderr)
  assert.equal(await versionsOf(w.served), ['pr/812/log@1'])
})

test('a claim never widens a right', () => {
  const writes = (branch, glob = 'ci/{branch}/**') => rightsOf({branch}, {read: [], write: [glob], movePin: []}).write
  assert.equal(writes('fix/login'), ['ci/fix/login/**'])
  assert.equal(writes('a', '{ci,task/ci}/{branch}'), ['{ci,task/ci}/a'])
  for (const branch of ['**', '{a,b}', 'a,**', '..', '', 'a/', '[a-z]', undefined, {}])
    assert.equal(writes(branch), [], String(branch))
  for (const glob of ['{branch}/**', '{{branch},x}/**']) assert.equal(writes('pin', glob), [], glob)
})

test('the file reads the same however it was saved, and a mistake in it is named', async (t) => {
  const w = workspace(t)
  const save = (text) => (writeFileSync(w.path('oidc.yml'), text), w.path('oidc.yml'))
  assert.equal(
    await readOidcRules(save(`\ufeff\r\n${EXAMPLE.replaceAll('\n', '\r\n')}`)),
    await readOidcRules(save(EXAMPLE)),
  )
  const rule = {issuer: 'https://issuer.invalid', audience: 'sfa', claims: {project_id: 7}, read: '**'}
  assert.equal((await readOidcRules(save(JSON.stringify(rule))))[0].claims, {project_id: ['7']})
  const mistakes = [
    [{claims: {}}, 'claims must tell'],
    [{claims: {sub: '**'}}, 'claims must tell'],
    [{claims: undefined}, 'claims is missing'],
    [{wirte: ['a']}, 'wirte is missing or unknown'],
    [{issuer: 'http://issuer.invalid'}, 'https://'],
    [{read: []}, 'needs read'],
    [{maxTtl: '14'}, 'not a duration'],
  ]
  for (const [change, message] of mistakes)
    assert.match(
      (await fails('usage', serve(await w.open(), {oidc: save(JSON.stringify([{...rule, ...change}]))}))).message,
      message,
    )
})

test.run()

// Runs the manual's files for nginx and systemd, with only their paths and ports changed.
import {execFileSync, spawn, spawnSync} from 'node:child_process'
import {readFileSync, writeFileSync} from 'node:fs'
import {Agent, fetch} from 'undici'
import * as assert from 'uvu/assert'
import {MiB} from '../support/artifacts.js'
import {noise} from '../support/disk.js'
import {freePorts} from '../support/s3-servers.js'
import {suite} from '../support/suite.js'
import {workspace} from '../support/workspace.js'
import {eventually, servedWorkspace, startServer, without} from './site.js'

const test = suite('deploying a server')
const example = (name) => readFileSync(new URL(`../../docs/examples/${name}`, import.meta.url), 'utf8')

test(
  'behind nginx, a large push, a pull, a sign-in and a share link all work over TLS',
  async (t) => {
    const w = await servedWorkspace(t)
    const subject = '-subj /CN=sfa -addext subjectAltName=IP:127.0.0.1'
    execFileSync(
      'openssl',
      `req -x509 -newkey rsa:2048 -nodes -days 1 -keyout key.pem -out chain.pem ${subject}`.split(' '),
      {cwd: w.path(), stdio: 'pipe'},
    )
    const [port] = await freePorts(1)
    const site = example('nginx.conf')
      .replace('127.0.0.1:7420', new URL(w.url).host)
      .replace('listen 443', `listen 127.0.0.1:${port}`)
      .replaceAll(/\/etc\/ssl\/sfa|\/var\/log\/nginx/g, w.path())
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi']
      .map((kind) => `${kind}_temp_path ${kind};`)
      .join('')
    writeFileSync(
      w.path('nginx.conf'),
      `daemon off; master_process off; pid nginx.pid; error_log stderr; events {} http {access_log access.log; ${temporary}\n${site}}`,
    )
    const nginx = spawn('nginx', ['-p', w.path(), '-c', 'nginx.conf', '-e', 'stderr'], {
      stdio: ['ignore', 'ignore', 'inherit'],
    })
    t.after(() => nginx.kill())
    const url = `https://127.0.0.1:${port}`
    const dispatcher = new Agent({connect: {ca: readFileSync(w.path('chain.pem'))}})
    t.after(() => dispatcher.destroy())
    const ask = (address, options) => fetch(new URL(address, url), {dispatcher, redirect: 'manual', ...options})
    await eventually(async () => (await ask('/health').catch(() => undefined))?.ok || assert.is(nginx.exitCode, null))

    const env = {SFA_REMOTE: url, SFA_TOKEN: w.admin, NODE_EXTRA_CA_CERTS: w.path('chain.pem'), SFA_RETRIES: '0'}
    const content = noise(40 * MiB)
    assert.is((await w.sfa(['push', w.tree('app', {large: content, 'a b/100%.txt': 'odd'})], {env})).status, 0)
    assert.ok((await w.sfa(['cat', 'app:large'], {env})).bytes.equals(content))
    const link = (await w.sfa(['share', 'app'], {env})).stdout.trim()
    assert.is(await (await ask(`${link}a%20b/100%25.txt`)).text(), 'odd')

    const signedIn = await ask('/sign-in', {
      method: 'POST',
      headers: {origin: url},
      body: new URLSearchParams({token: w.admin}),
    })
    const cookie = signedIn.headers.get('set-cookie')
    assert.match(cookie, /^__Host-.*; Secure/)
    assert.match(
      await (await ask('/artifact?ref=app', {headers: {cookie: cookie.split(';')[0]}})).text(),
      `--remote ${url}<`,
    )
    assert.not.match(readFileSync(w.path('access.log'), 'utf8'), '/share/')
  },
  {skip: without('nginx') || without('openssl')},
)

test(
  'systemd accepts the unit, and its command serves',
  async (t) => {
    const w = workspace(t)
    writeFileSync(w.path('sfa.service'), example('sfa.service').replace('/usr/local/bin/sfa', process.execPath))
    const {status, stderr} = spawnSync('systemd-analyze', ['verify', '--man=no', w.path('sfa.service')], {
      encoding: 'utf8',
    })
    assert.equal([status, stderr.split('\n').filter((line) => line.includes('sfa.service'))], [0, []])
    const [, flags] = /^ExecStart=\S+ serve --root \S+ --listen \S+ (.*)/m.exec(example('sfa.service'))
    assert.is((await fetch(`${(await startServer(w, flags.split(' '))).url}/health`)).status, 200)
  },
  {skip: without('systemd-analyze')},
)

test.run()

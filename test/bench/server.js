import {execFileSync, spawn} from 'node:child_process'
import {once} from 'node:events'
import {readFileSync} from 'node:fs'
import {ENVIRONMENT} from './measure.js'
import {SFA} from './tools.js'

export const sfa = (store, args, options) =>
  execFileSync(SFA[0], [SFA[1], ...args], {
    ...options,
    encoding: 'utf8',
    stdio: 'pipe',
    env: {...ENVIRONMENT, SFA_STORE: store, SFA_CONFIG_DIR: `${store}.config`},
  }).trim()

/** Runs `sfa serve` on a store, and gives it a new admin token. */
export async function startServer(store) {
  const token = sfa(store, ['token', 'create', '--admin'])
  const env = {...ENVIRONMENT, SFA_CONFIG_DIR: `${store}.config`}
  const child = spawn(SFA[0], [SFA[1], 'serve', '--root', store, '--listen', '127.0.0.1:0'], {
    env,
    stdio: ['ignore', 'pipe', 'ignore'],
  })
  const [url] = /http\S+/.exec(await once(child.stdout, 'data'))
  const [serving] = readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8').split(' ')
  const peakOf = (pid) => 1024 * Number(/^VmHWM:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1])
  return {
    url,
    token,
    /** Fetches an address, and returns the milliseconds to its last byte, and whether the page will load itself again. */
    async time(address, as = token) {
      const started = performance.now()
      const reply = await fetch(`${url}/${address}`, {headers: {authorization: `Bearer ${as}`}})
      const text = await reply.text()
      if (!reply.ok) throw new Error(`/${address} answered ${reply.status}: ${text.slice(-500)}`)
      return {ms: performance.now() - started, isWaiting: reply.headers.has('refresh')}
    },
    /** The peaks of the command's two processes, added up. */
    memory: () => peakOf(child.pid) + peakOf(serving),
    stop: () => (child.kill(), once(child, 'exit')),
  }
}

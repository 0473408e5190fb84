import {lookup} from 'node:dns/promises'
import {setMaxListeners} from 'node:events'
import {SfaError, toSfaError} from '../base/error.js'
import {requireCount, requireDuration} from '../base/units.js'
import type {Control} from '../platform/control.js'
import {isLoopback} from '../platform/network/addresses.js'
import {setting} from '../platform/settings/settings.js'
import {MAX_TTL_HEADER} from '../remote/http/protocol.js'
import type {Repository} from '../repository/repository.js'
import {Credentials} from './access/credentials.js'
import {Oidc} from './access/oidc.js'
import {readOidcRules} from './access/oidc-rules.js'
import {ReachabilityCache} from './access/reachability-cache.js'
import {Scope} from './access/scope.js'
import {ScopedStore} from './access/scoped-store.js'
import {removeOrphanedShares} from './access/shares.js'
import {listTokens} from './access/tokens.js'
import type {RequestContext} from './calls.js'
import {Health} from './health.js'
import type {HttpExchange} from './http/exchange.js'
import {HttpHost} from './http/listen.js'
import type {RequestEntry} from './http/request-log.js'
import {Metrics} from './metrics.js'
import {ContentLinks} from './pages/content-links.js'
import {Measurements} from './pages/measurements.js'
import {serverRoutes} from './routes.js'
import {collectOnSchedule, type GcEntry} from './scheduled-gc.js'
import {SignIn} from './sign-in.js'
import {Spool} from './writes/spool.js'
import {WriteTable} from './writes/write-table.js'

const DEFAULT_ADDRESS = '127.0.0.1:7420'
/** How long requests under way may take to finish at shutdown. */
const GRACE_MS = 10_000

export type LogEntry = RequestEntry | GcEntry

export interface ServeOptions extends Pick<Control, 'onWarning'> {
  /** `HOST:PORT`. Port 0 takes a free one. Default: `127.0.0.1:7420`. */
  listen?: string
  /** The paths of a certificate chain and its key, in PEM, for TLS. */
  cert?: string
  key?: string
  /** Listen beyond loopback without TLS: the network is trusted, or a proxy adds TLS. Default: `SFA_ALLOW_HTTP`. */
  allowHttp?: boolean
  /** The path of the rules by which CI jobs' OIDC tokens are accepted. */
  oidc?: string
  /** Run gc this many milliseconds after the last run has ended, and with `maxSize` evict what does not fit. */
  gcEvery?: number
  maxSize?: number
  /** Hears of each request and each scheduled gc, when it has ended. */
  onLog?: (entry: LogEntry) => void
}

export interface RunningServer {
  url: string
  /** Stops accepting, lets requests under way finish for up to ten seconds, and discards unfinished writes. */
  close(): Promise<void>
}

/** Starts an HTTP or HTTPS server for a store. */
export async function serve(store: Repository, options: ServeOptions = {}): Promise<RunningServer> {
  const {cert, key, gcEvery, maxSize, onWarning} = options
  const {host, port} = parseAddress(options.listen ?? DEFAULT_ADDRESS)
  checkSchedule(options)
  const {tokens} = await listTokens(store)
  const oidc = options.oidc === undefined ? undefined : new Oidc(await readOidcRules(options.oidc))
  const metrics = new Metrics()
  const log = (entry: LogEntry): void => {
    metrics.count(entry)
    options.onLog?.(entry)
  }
  const http = await HttpHost.create(store, {cert, key, onWarning, onRequest: log})
  const {address: ip} = await lookup(host)
  if (cert === undefined && !isLoopback(ip) && !(options.allowHttp ?? setting('SFA_ALLOW_HTTP'))) {
    throw new SfaError('usage', `Tokens would cross the network to ${host} unencrypted`, {
      hint: 'Pass --cert and --key. If a proxy adds TLS, or you trust the network, set SFA_ALLOW_HTTP=1.',
    })
  }

  store.local!.groupCommits()
  // Background work stops as soon as the server is closing, and writes only when their time is up.
  const [closing, cutOff] = [new AbortController(), new AbortController()]
  setMaxListeners(Infinity, cutOff.signal)
  const writes = new WriteTable(store, {onWarning, signal: cutOff.signal}, Math.floor(http.connections.limit / 2))
  const [credentials, reachability] = [new Credentials(store, oidc), new ReachabilityCache(store)]
  await removeOrphanedShares(store, credentials).catch((error: unknown) =>
    onWarning?.(`Share links of removed OIDC rules are still stored: ${toSfaError(error).message}`),
  )
  async function authenticate(exchange: HttpExchange, secret: string | undefined): Promise<RequestContext> {
    const token = await credentials.check(secret)
    Object.assign(exchange.noted, {token: token.id, subject: token.oidc?.subject})
    if (token.maxTtl !== undefined) exchange.response.setHeader(MAX_TTL_HEADER, token.maxTtl)
    const scoped = new ScopedStore(exchange.repository, reachability, new Scope(token))
    return {store, scoped, writes, control: {signal: exchange.signal, onWarning}}
  }
  const signIn = new SignIn(authenticate)
  const measurements = new Measurements(store, {maxSize, signal: closing.signal})
  const site = {base: '', viewerOf: signIn.viewerOf, links: new ContentLinks(), measurements}
  const [spool, health] = [new Spool(), new Health(store, {onWarning})]

  metrics.gauge('sfa_connections', 'Open connections.', () => http.connections.count)
  metrics.gauge('sfa_connections_limit', 'How many may be open.', () => http.connections.limit)
  metrics.gauge(
    'sfa_memory_reserved_bytes',
    'The part of the memory budget that requests hold.',
    () => http.memory.used,
  )
  metrics.gauge(
    'sfa_spooled_bytes',
    'The room on disk that uploads hold until they are verified.',
    () => spool.disk.used,
  )
  metrics.gauge('sfa_open_writes', 'Writes that clients have begun and not closed.', () => writes.size)
  metrics.gauge('sfa_store_writable', '1 if the health check passes.', async () => Number(await health.isWritable()))
  metrics.gauge('sfa_store_pack_bytes', "The size of the store's packs.", async () => (await store.usage()).packBytes)

  const listening = await http.listen(
    ip,
    port,
    serverRoutes({authenticate, credentials, signIn, site, spool, health, metrics}),
  )
  if (tokens.length === 0 && !oidc)
    onWarning?.('The store has no token yet, so every request is refused. Run `sfa token create`.')
  const collecting =
    gcEvery && collectOnSchedule(store, {every: gcEvery, maxSize, signal: closing.signal, onWarning, onRun: log})

  return {
    url: `${cert ? 'https' : 'http'}://${host.includes(':') ? `[${host}]` : host}:${listening}`,
    async close() {
      closing.abort()
      await http.close(GRACE_MS, () => cutOff.abort())
      await Promise.all([writes.closeAll(), collecting, measurements.settled()])
    },
  }
}

function checkSchedule({gcEvery, maxSize}: ServeOptions): void {
  requireDuration('--gc-every', gcEvery)
  requireCount('--max-size', maxSize)
  if (gcEvery === 0) throw new SfaError('usage', '--gc-every must be more than 0')
  if (maxSize !== undefined && gcEvery === undefined)
    throw new SfaError('usage', '--max-size needs --gc-every', {hint: 'For example: --gc-every 1h --max-size 500G'})
}

function parseAddress(text: string): {host: string; port: number} {
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(text) ?? []
  const host = bracketed ?? plain
  if (host !== undefined && Number(port) <= 65535) return {host, port: Number(port)}
  throw new SfaError('usage', `--listen needs HOST:PORT, such as ${DEFAULT_ADDRESS} or 0.0.0.0:443, not "${text}"`)
}

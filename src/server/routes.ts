// The route table of `sfa serve`.
import type * as v from 'valibot'
import {parseRef} from '../artifacts/names/resolve.js'
import {openRef} from '../artifacts/read/listing.js'
import {SfaError} from '../base/error.js'
import {type CallName, CALLS, NO_SUCH_ROUTE} from '../remote/http/protocol.js'
import type {Credentials} from './access/credentials.js'
import {openShare} from './access/shares.js'
import {HANDLERS, type RequestContext} from './calls.js'
import type {Health} from './health.js'
import type {HttpExchange} from './http/exchange.js'
import {anyone, route, type Route} from './http/router.js'
import {sendFile} from './http/send-file.js'
import type {Metrics} from './metrics.js'
import {linkRoute} from './pages/linked.js'
import {pageRoutes} from './pages/routes.js'
import type {Site} from './pages/visit.js'
import {sendObjects} from './send-objects.js'
import type {SignIn} from './sign-in.js'
import type {Spool} from './writes/spool.js'

interface Parts {
  /** Checks a token, and gives what a request with it may use. */
  authenticate: (exchange: HttpExchange, secret: string | undefined) => Promise<RequestContext>
  credentials: Credentials
  signIn: SignIn
  site: Site
  spool: Spool
  health: Health
  metrics: Metrics
}

export function serverRoutes({authenticate, credentials, signIn, site, spool, health, metrics}: Parts): Route[] {
  const token = (exchange: HttpExchange): Promise<RequestContext> => authenticate(exchange, exchange.bearer)
  const admin = async (exchange: HttpExchange): Promise<void> =>
    (await token(exchange)).scoped.scope.requireAdmin('/metrics')

  async function sendHealth({response}: HttpExchange): Promise<void> {
    const ok = await health.isWritable()
    response.writeHead(ok ? 200 : 503, {'content-type': 'application/json'}).end(`${JSON.stringify({ok})}\n`)
  }

  async function sendMetrics({response}: HttpExchange): Promise<void> {
    const text = await metrics.registry.metrics()
    response.writeHead(200, {'content-type': metrics.registry.contentType}).end(text)
  }

  const receivePack = (exchange: HttpExchange, {scoped, writes}: RequestContext, write: string): Promise<void> =>
    writes.during(scoped, write, () =>
      spool.receive(exchange, (pack) =>
        exchange.answer(() => writes.step(scoped, write, (open) => open.receive(pack))),
      ),
    )

  return [
    route({method: 'GET', path: '/health', auth: anyone, handler: sendHealth}),
    route({method: 'GET', path: '/metrics', auth: admin, handler: sendMetrics}),
    route({method: 'GET', path: '/v1/files/*', auth: token, handler: sendNamedFile}),
    route({method: 'POST', path: '/v1/objects/read', auth: token, handler: sendObjects}),
    route({method: 'POST', path: '/v1/writes/pack/*', auth: token, handler: receivePack}),
    ...(Object.keys(CALLS) as CallName[]).map((name) =>
      route({
        method: 'POST',
        path: `/v1/${name}`,
        auth: token,
        handler: (exchange, context) => answerCall(exchange, context, name),
      }),
    ),
    route({method: 'any', path: '/v1/*', auth: token, handler: refuseUnknown}),
    linkRoute('share', async (exchange, secret) => {
      const opened = await openShare(exchange.repository, credentials, secret)
      exchange.noted.share = opened?.id
      return opened
    }),
    ...signIn.routes,
    ...pageRoutes(site),
  ]
}

async function answerCall(exchange: HttpExchange, context: RequestContext, name: CallName): Promise<void> {
  const input = await exchange.json(CALLS[name][0] as v.GenericSchema)
  const handle = HANDLERS[name] as (input: unknown, context: RequestContext) => Promise<unknown>
  await exchange.answer(() => handle(input, context))
}

/** `GET /v1/files/REF[:PATH]`. */
async function sendNamedFile(exchange: HttpExchange, {scoped}: RequestContext, ref: string): Promise<void> {
  await sendFile(exchange, await openRef(scoped, parseRef(decode(ref))))
}

function refuseUnknown(_: HttpExchange, __: RequestContext, name: string): never {
  decode(name)
  throw new SfaError('not-found', NO_SUCH_ROUTE)
}

function decode(path: string): string {
  try {
    return decodeURIComponent(path)
  } catch {
    throw new SfaError('usage', 'The path is not percent-encoded UTF-8')
  }
}

import {TASKS} from '../artifacts/names/holds.js'
import {SfaError} from '../base/error.js'
import {randomHex} from '../compute/hash.js'
import type {Control} from '../platform/control.js'
import {requireExisting} from '../repository/existing.js'
import type {Repository} from '../repository/repository.js'
import {readTask} from '../tasks/checkpoints/task.js'
import {newLinkSecret} from './access/link-secret.js'
import type {HttpExchange} from './http/exchange.js'
import {HttpHost} from './http/listen.js'
import {anyone, route, type Route} from './http/router.js'
import {ContentLinks} from './pages/content-links.js'
import {addressOf} from './pages/html.js'
import {redirect} from './pages/layout.js'
import {Measurements} from './pages/measurements.js'
import {pageRoutes} from './pages/routes.js'
import {openShown} from './pages/shown.js'
import type {Viewer} from './pages/visit.js'

const LOOPBACK = '127.0.0.1'
/** Any port, so that it can be forwarded over SSH. */
const OWN_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i

export interface BrowseOptions extends Control {
  /** What the address is to lead to: `REF[:PATH]`, or `task/TASK`. Default: the list of versions. */
  ref?: string
}

export interface Browsing {
  /** Whoever has it has all of this process's rights in the repository. */
  url: string
  /** Leads to `url` once. It is the one to give to a browser as an argument, which other users can see. */
  launchUrl: string
  close(): Promise<void>
}

/** Serves the pages for any repository, on loopback, under a random address. */
export async function browse(repository: Repository, {ref, signal, onWarning}: BrowseOptions = {}): Promise<Browsing> {
  const checking = repository.withSignal(signal)
  if (repository.traits.isShared) await requireExisting(checking)
  const start = await startPage(checking, ref)
  const [base, launch, formKey] = [`/${newLinkSecret()}`, `/${newLinkSecret()}`, randomHex(16)]
  const closing = new AbortController()
  const reopen = (exchange: HttpExchange): Promise<Repository> => Promise.resolve(exchange.repository)
  const flags = repository.local ? ['--local', '--store', repository.location] : ['--remote', repository.location]
  const viewerOf = (exchange: HttpExchange): Promise<Viewer> =>
    Promise.resolve({
      repository: exchange.repository,
      reopen,
      name: repository.location,
      formKey,
      flags,
      mayPin: true,
      isAdmin: true,
      isSignedIn: false,
    })
  const measurements = new Measurements(repository, {signal: closing.signal})
  let launches = 0
  const launchOnce = (exchange: HttpExchange): void => {
    if (launches++ > 0)
      throw new SfaError('not-found', 'This address has been used. Open the one that `sfa browse` printed')
    redirect(exchange, base + start)
  }
  const routes = [
    route({method: 'GET', path: launch, auth: anyone, handler: launchOnce}),
    ...pageRoutes({base, viewerOf, links: new ContentLinks(), measurements}),
  ]
  const http = await HttpHost.create(repository, {onWarning})
  const origin = `http://${LOOPBACK}:${await http.listen(LOOPBACK, 0, routes.map(guarded))}`
  return {
    url: origin + base + start,
    launchUrl: origin + launch,
    async close() {
      closing.abort()
      await Promise.all([http.close(0), measurements.settled()])
    },
  }
}

/** Fails now, and not in the browser, if there is no such thing. */
async function startPage(repository: Repository, ref: string | undefined): Promise<string> {
  if (ref === undefined) return '/'
  if (!ref.startsWith(TASKS)) {
    const shown = await openShown(repository, ref)
    return addressOf('artifact', {ref: shown.ref, path: shown.path}).slice(1)
  }
  const {name, ref: stored} = await readTask(repository, ref.slice(TASKS.length), undefined)
  if (!stored) throw new SfaError('not-found', `There is no task ${name} in ${repository.location}`)
  return addressOf('task', {name}).slice(1)
}

/** A web site can make its own name lead to loopback, and so be of one origin with the pages. Its requests still have that name. */
function guarded({method, path, run}: Route): Route {
  async function runIfOwn(exchange: HttpExchange): Promise<void> {
    if (!OWN_HOST.test(exchange.request.headers.host ?? ''))
      throw new SfaError('unauthorized', `These pages are only for ${LOOPBACK} and localhost`)
    // The address of every page is the secret.
    exchange.response.setHeader('referrer-policy', 'no-referrer')
    await run(exchange)
  }
  return {method, path, run: runIfOwn}
}

// The route table of the pages.
import {SfaError} from '../../base/error.js'
import type {HttpExchange} from '../http/exchange.js'
import {route, type Route} from '../http/router.js'
import {artifactPage, download} from './artifact.js'
import {comparePage} from './compare.js'
import {failurePage, type Page, sendFailure, sendPage} from './layout.js'
import {linkRoute} from './linked.js'
import {pinAction, pinsPage, unpinAction} from './pins.js'
import {linksPage, shareAction, unshareAction} from './shares.js'
import {signInPage} from './sign-in.js'
import {measureAction, storagePage} from './storage.js'
import {taskPage, tasksPage} from './tasks.js'
import {versionsPage} from './versions.js'
import {Fields, readForm, type Site, type Visit} from './visit.js'

export function pageRoutes(site: Site): Route[] {
  async function auth(exchange: HttpExchange): Promise<Visit> {
    const viewer = await site.viewerOf(exchange)
    return {exchange, site, viewer, repository: viewer.repository, query: new Fields(exchange.query)}
  }
  const row = (method: 'GET' | 'POST' | 'any', name: string, handle: (visit: Visit) => Promise<void> | void): Route =>
    route({method, path: `${site.base}/${name}`, auth, handler: (_, visit) => handle(visit), onError})
  const page = (name: string, render: (visit: Visit) => Promise<Page> | Page): Route =>
    row('GET', name, async (visit) => sendPage(visit.exchange, await render(visit), visit.viewer))
  const action = (name: string, act: (visit: Visit, fields: Fields) => Promise<void> | void): Route =>
    row('POST', name, async (visit) => act(visit, await readForm(visit.exchange, visit.viewer.formKey)))

  return [
    page('', versionsPage),
    page('artifact', artifactPage),
    row('GET', 'download', download),
    page('compare', comparePage),
    page('pins', pinsPage),
    action('pin', pinAction),
    action('unpin', unpinAction),
    page('tasks', tasksPage),
    page('task', taskPage),
    page('storage', storagePage),
    action('storage', measureAction),
    page('links', linksPage),
    action('share', shareAction),
    action('unshare', unshareAction),
    linkRoute('content', site.links.open),
    route({method: 'any', path: '/*', auth: refuseUnknown, handler: () => undefined, onError}),
  ]
}

const refuseUnknown = (): Promise<never> =>
  Promise.reject(new SfaError('not-found', 'There is no such page', {hint: 'Check that the address was copied whole.'}))

/** Whoever has yet to sign in is asked to at the address that they came to, so that they get there afterwards. */
function onError(exchange: HttpExchange, error: unknown, visit?: Visit): void {
  const {request, path, query} = exchange
  const next = request.method === 'POST' ? '' : path.slice(1) + (query && `?${query}`)
  sendFailure(exchange, error, visit?.viewer, (failure) =>
    !visit && failure.details.status === 401
      ? signInPage(next, failure.details.isAnonymous ? undefined : failure.message)
      : failurePage(failure),
  )
}

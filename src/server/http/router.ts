import {SfaError} from '../../base/error.js'
import {NO_SUCH_ROUTE} from '../../remote/http/protocol.js'
import type {HttpExchange} from './exchange.js'

interface RouteOf<Caller> {
  /** GET also serves HEAD. */
  method: 'GET' | 'POST' | 'any'
  /** One that ends in `*` matches every path that starts with the rest. */
  path: string
  /** Says who is asking, or throws. It runs before the body is read, unless it reads a form itself. */
  auth: (exchange: HttpExchange, rest: string) => Promise<Caller>
  /** `rest` is what the `*` stands for, still percent-encoded. */
  handler: (exchange: HttpExchange, caller: Caller, rest: string) => Promise<void> | void
  /** Replies to a failure of either. Default: JSON. */
  onError?: (exchange: HttpExchange, error: unknown, caller?: Caller) => void
}

/** A row of a route table. */
export interface Route extends Pick<RouteOf<never>, 'method' | 'path'> {
  run: (exchange: HttpExchange) => Promise<void>
}

export function route<Caller>({method, path, auth, handler, onError}: RouteOf<Caller>): Route {
  async function run(exchange: HttpExchange): Promise<void> {
    const rest = path.endsWith('*') ? exchange.path.slice(path.length - 1) : ''
    let caller: Caller | undefined
    try {
      await handler(exchange, (caller = await auth(exchange, rest)), rest)
    } catch (error) {
      if (!onError) throw error
      onError(exchange, error, caller)
    }
  }
  return {method, path, run}
}

export const anyone = (): Promise<void> => Promise.resolve()

/** The first path in the table that matches decides. Its rows say which methods it has. */
export function findRoute(routes: readonly Route[], {path, request, response}: HttpExchange): Route {
  const first = routes.find((each) =>
    each.path.endsWith('*') ? path.startsWith(each.path.slice(0, -1)) : path === each.path,
  )
  if (!first) throw new SfaError('not-found', NO_SUCH_ROUTE)
  const rows = routes.filter((each) => each.path === first.path)
  const found = rows.find(
    ({method}) => method === 'any' || method === (request.method === 'HEAD' ? 'GET' : request.method),
  )
  if (found) return found
  const allowed = rows.map(({method}) => (method === 'GET' ? 'GET, HEAD' : method)).join(', ')
  response.setHeader('allow', allowed)
  throw new SfaError('usage', `This route takes only ${allowed}`, {details: {status: 405}})
}

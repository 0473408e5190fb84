// The HTTP server under both `serve` and `browse`: its budgets, its log and its shutdown.
import {once} from 'node:events'
import type {IncomingMessage, Server, ServerResponse} from 'node:http'
import type {AddressInfo, Socket} from 'node:net'
import {SfaError, toSfaError} from '../../base/error.js'
import type {Control} from '../../platform/control.js'
import type {Repository} from '../../repository/repository.js'
import {Budget, tooBusy} from './budget.js'
import {Connections} from './connections.js'
import {HttpExchange} from './exchange.js'
import {type RequestEntry, startEntry} from './request-log.js'
import {findRoute, type Route} from './router.js'
import {readTlsFiles} from './tls.js'

const IDLE_SOCKET_MS = 120_000
/** The memory that requests under way may hold between them. */
const MEMORY_BYTES = 256 * 1024 * 1024
/** How long a request waits for a budget. Clients give up after 20 seconds of silence. */
export const PATIENCE_MS = 10_000

interface HostOptions extends Pick<Control, 'onWarning'> {
  cert?: string
  key?: string
  onRequest?: (entry: RequestEntry) => void
}

export class HttpHost {
  readonly connections = new Connections()
  readonly memory = new Budget(MEMORY_BYTES, PATIENCE_MS)
  readonly #server: Server
  readonly #repository: Repository
  readonly #options: HostOptions
  readonly #running = new Set<Promise<void>>()

  private constructor(server: Server, repository: Repository, options: HostOptions) {
    this.#server = server
    this.#repository = repository
    this.#options = options
  }

  static async create(repository: Repository, options: HostOptions): Promise<HttpHost> {
    return new HttpHost(await createServer(options), repository, options)
  }

  /** Returns the port. */
  async listen(ip: string, port: number, routes: readonly Route[]): Promise<number> {
    const server = this.#server.setTimeout(IDLE_SOCKET_MS)
    server.on('connection', (socket: Socket) => this.connections.accept(socket))
    server.on('request', (request: IncomingMessage, response: ServerResponse) => {
      const handled = this.#handle(request, response, routes)
      this.#running.add(handled)
      void handled.finally(() => this.#running.delete(handled))
    })
    await once(server.listen(port, ip), 'listening')
    server.on('error', (error) => this.#options.onWarning?.(`A connection failed: ${error.message}`))
    return (server.address() as AddressInfo).port
  }

  /** Stops accepting, and cuts off the requests that are still under way after `graceMs`. */
  async close(graceMs: number, onCutOff?: () => void): Promise<void> {
    const server = this.#server
    const closed = new Promise((resolve) => server.close(resolve))
    const cutOff = (): void => {
      onCutOff?.()
      server.closeAllConnections()
    }
    const [deadline, idle] = [setTimeout(cutOff, graceMs), setInterval(() => server.closeIdleConnections(), 50)]
    await closed
    await Promise.all(this.#running)
    clearTimeout(deadline)
    clearInterval(idle)
  }

  async #handle(request: IncomingMessage, response: ServerResponse, routes: readonly Route[]): Promise<void> {
    const {onWarning, onRequest} = this.#options
    const exchange = new HttpExchange(request, response, {repository: this.#repository, memory: this.memory, onWarning})
    const [finishEntry, release] = [startEntry(exchange), this.connections.use(request.socket)]
    let route: Route | undefined
    response.once('close', () => {
      release()
      onRequest?.(finishEntry(route))
    })
    if (!this.#server.listening) response.setHeader('connection', 'close')
    try {
      route = findRoute(routes, exchange)
      if (this.connections.isFull) throw tooBusy()
      await route.run(exchange)
    } catch (error) {
      exchange.fail(error)
    }
  }
}

/** An upload may be slow for as long as it keeps moving, so there is no limit on a request's whole duration. */
async function createServer({cert, key}: HostOptions): Promise<Server> {
  const limits = {requestTimeout: 0, headersTimeout: 30_000}
  if (cert === undefined && key === undefined) return (await import('node:http')).createServer(limits)
  if (cert === undefined || key === undefined) throw new SfaError('usage', 'TLS needs both --cert and --key')
  const files = readTlsFiles(cert, key)
  try {
    return (await import('node:https')).createServer({...limits, ...files})
  } catch (error) {
    throw new SfaError('usage', `--cert ${cert} and --key ${key} cannot be used for TLS: ${toSfaError(error).message}`)
  }
}

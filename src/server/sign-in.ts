// Signing in to the pages of `sfa serve`. The token stays in the server's memory, and the browser gets only a cookie.
import type {IncomingMessage} from 'node:http'
import {TLSSocket} from 'node:tls'
import {parse, serialize} from 'hono/utils/cookie'
import {SfaError} from '../base/error.js'
import {randomHex} from '../compute/hash.js'
import type {RequestContext} from './calls.js'
import type {HttpExchange} from './http/exchange.js'
import {anyone, route, type Route} from './http/router.js'
import {failurePage, redirect, sendFailure} from './pages/layout.js'
import {signInPage} from './pages/sign-in.js'
import {readForm, type Viewer} from './pages/visit.js'
import {repositoryOfToken} from './token-repository.js'

const LIFE_MS = 12 * 3_600_000
/** A token's oldest sign-in makes way beyond this. A whole team may share one token. */
const SESSIONS_PER_TOKEN = 500
/** A page's name, and its query. It cannot lead to another site. */
const NEXT = /^[a-z]*(\?[!-~]*)?$/

interface Session {
  secret: string
  token: string
  formKey: string
  expiresAt: number
}

type Authenticate = (exchange: HttpExchange, secret: string | undefined) => Promise<RequestContext>

/** The server's address as the client sees it, with a slash at the end. The client can mislead only itself by these headers. */
function addressOf({headers, socket}: IncomingMessage): string {
  const isSecure = socket instanceof TLSSocket || headers['x-forwarded-proto'] === 'https'
  const prefix = String(headers['x-forwarded-prefix'] ?? '').replace(/\/+$/, '')
  return `${isSecure ? 'https' : 'http'}://${headers.host ?? 'localhost'}${prefix}/`
}

/** Cookies do not tell ports apart, so the name does. Over TLS, its prefix keeps a neighbouring host from setting it. */
function cookieOf(request: IncomingMessage): {name: string; secure: boolean} {
  const secure = addressOf(request).startsWith('https:')
  const port = /:(\d+)$/.exec(request.headers.host ?? '')?.[1]
  return {name: `${secure ? '__Host-' : ''}sfa${port === undefined ? '' : `-${port}`}`, secure}
}

export class SignIn {
  readonly #authenticate: Authenticate
  readonly #sessions = new Map<string, Session>()

  constructor(authenticate: Authenticate) {
    this.#authenticate = authenticate
  }

  get routes(): Route[] {
    const onError = (exchange: HttpExchange, error: unknown): void => sendFailure(exchange, error)
    return [
      route({method: 'POST', path: '/sign-in', auth: anyone, handler: (exchange) => this.#signIn(exchange), onError}),
      route({method: 'GET', path: '/sign-in', auth: anyone, handler: (exchange) => redirect(exchange, './')}),
      route({method: 'POST', path: '/sign-out', auth: anyone, handler: (exchange) => this.#signOut(exchange), onError}),
    ]
  }

  /** The token is checked at every request, so a sign-in ends with it. A program may send the token itself. */
  readonly viewerOf = async (exchange: HttpExchange): Promise<Viewer> => {
    const {bearer, request} = exchange
    const [id, address] = [this.#idIn(request), addressOf(request)]
    const contextOf = (later: HttpExchange): Promise<RequestContext> => {
      const secret = bearer ?? this.#session(id)?.secret
      if (secret === undefined)
        throw new SfaError('unauthorized', 'The pages need a sign-in', {details: {status: 401, isAnonymous: true}})
      return this.#authenticate(later, secret)
    }
    const context = await contextOf(exchange)
    const {token, mayPin} = context.scoped.scope
    return {
      repository: repositoryOfToken(context, address),
      reopen: async (later) => repositoryOfToken(await contextOf(later), address),
      name: `${token.admin ? 'Admin token' : 'Token'} ${token.id}`,
      formKey: bearer === undefined ? (this.#session(id)?.formKey ?? randomHex(16)) : undefined,
      flags: ['--remote', address.slice(0, -1)],
      ...{mayPin, isAdmin: token.admin, isSignedIn: bearer === undefined},
    }
  }

  async #signIn(exchange: HttpExchange): Promise<void> {
    const form = await readForm(exchange, undefined)
    const [secret = '', next] = [form.text('token'), NEXT.exec(form.text('next') ?? '')?.[0] ?? '']
    try {
      const token = (await this.#authenticate(exchange, secret)).scoped.scope.token.id
      this.#sessions.delete(this.#idIn(exchange.request))
      this.#setCookie(
        exchange,
        this.#add({secret, token, formKey: randomHex(16), expiresAt: Date.now() + LIFE_MS}),
        LIFE_MS,
      )
      redirect(exchange, `./${next}`)
    } catch (error) {
      sendFailure(exchange, error, undefined, (failure) =>
        failure.code === 'unauthorized' ? signInPage(next, failure.message) : failurePage(failure),
      )
    }
  }

  async #signOut(exchange: HttpExchange): Promise<void> {
    const id = this.#idIn(exchange.request)
    await readForm(exchange, this.#session(id)?.formKey)
    this.#sessions.delete(id)
    this.#setCookie(exchange, '', 0)
    redirect(exchange, './')
  }

  #add(session: Session): string {
    const own = [...this.#sessions.keys()].filter((id) => this.#session(id)?.token === session.token)
    if (own.length >= SESSIONS_PER_TOKEN) this.#sessions.delete(own[0]!)
    const id = randomHex(32)
    this.#sessions.set(id, session)
    return id
  }

  #session(id: string): Session | undefined {
    if ((this.#sessions.get(id)?.expiresAt ?? Infinity) <= Date.now()) this.#sessions.delete(id)
    return this.#sessions.get(id)
  }

  #idIn(request: IncomingMessage): string {
    return parse(request.headers.cookie ?? '')[cookieOf(request).name] ?? ''
  }

  /** `Lax`, so that a link from a chat or a pull request opens signed in. */
  #setCookie({request, response}: HttpExchange, id: string, lifeMs: number): void {
    const {name, secure} = cookieOf(request)
    response.setHeader(
      'set-cookie',
      serialize(name, id, {path: '/', httpOnly: true, sameSite: 'Lax', secure, maxAge: lifeMs / 1000}),
    )
  }
}

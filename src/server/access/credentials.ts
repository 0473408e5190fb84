import type {Repository} from '../../repository/repository.js'
import type {Oidc} from './oidc.js'
import {checkToken, isInForce, refuseToken, type Token} from './tokens.js'

const JWT = /^[\w-]+\.[\w-]+\.[\w-]*$/

/** What is remembered of a token, in order to ask later whether it is still in force. */
export interface Grantor {
  token: string
  /** Only for an OIDC token. That lasts minutes, so its rule stands in for it. */
  rule?: string
}

/** Checks both kinds of token: those of the store, and CI jobs' OIDC tokens. */
export class Credentials {
  readonly #store: Repository
  readonly #oidc: Oidc | undefined

  constructor(store: Repository, oidc: Oidc | undefined) {
    this.#store = store
    this.#oidc = oidc
  }

  async check(secret: string | undefined): Promise<Token> {
    if (secret === undefined) throw refuseToken('The server needs a token')
    if (!JWT.test(secret)) return checkToken(this.#store, secret)
    if (!this.#oidc)
      throw refuseToken('The server needs a token, and was not started with --oidc to accept that of a CI job')
    return this.#oidc.check(secret)
  }

  async isInForce({token, rule}: Grantor): Promise<boolean> {
    return rule === undefined ? isInForce(this.#store, token) : (this.#oidc?.rules.some(({id}) => id === rule) ?? false)
  }
}

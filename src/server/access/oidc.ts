import {createRemoteJWKSet, customFetch, decodeJwt, jwtVerify, type JWTVerifyGetKey} from 'jose'
import * as v from 'valibot'
import {ifPossible, SfaError, toSfaError} from '../../base/error.js'
import {getJson} from '../../platform/network/get-json.js'
import {type Claims, hashOf, isSecure, meets, type OidcRule, rightsOf} from './oidc-rules.js'
import type {Token} from './tokens.js'

/** Only signatures with a private key, so that no published key can sign. */
const ALGORITHMS = ['RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512', 'ES256', 'ES384', 'ES512', 'EdDSA', 'Ed25519']
const CLOCK_TOLERANCE_S = 5
const ISSUER_TIMEOUT_MS = 5000
/** The least time between two requests that tokens can make the server send to an issuer. */
const COOLDOWN_MS = 5000

const refuse = (message: string): SfaError =>
  new SfaError('unauthorized', message, {
    details: {status: 401},
    hint: "Compare the job's token with the server's --oidc file.",
  })

/** Checks the OIDC tokens of CI jobs. It contacts only the issuers that its rules name. */
export class Oidc {
  readonly rules: readonly OidcRule[]
  readonly #keys = new Map<string, Promise<JWTVerifyGetKey>>()

  constructor(rules: readonly OidcRule[]) {
    this.rules = rules
  }

  /** The rights that the first matching rule gives. */
  async check(jwt: string): Promise<Token> {
    const issuer = ifPossible(() => decodeJwt(jwt))?.iss
    const ofIssuer = this.rules.filter((rule) => rule.issuer === issuer)
    if (ofIssuer.length === 0) throw refuse('The server accepts no OIDC token from that issuer')
    const claims = await this.#verify(jwt, issuer!)
    const ofAudience = ofIssuer.filter(({audience}) => [claims.aud].flat().includes(audience))
    if (ofAudience.length === 0)
      throw refuse(`The server does not accept the audience ${JSON.stringify(claims.aud ?? null)}`)
    const subject = typeof claims.sub === 'string' ? claims.sub : ''
    const rule = ofAudience.find((each) => meets(claims, each))
    if (!rule) throw refuse(`No rule of the server admits the claims of ${subject || 'this token'}`)

    const {maxTtl, maxStored} = rule
    const rights = rightsOf(claims, rule)
    return {
      // A job renews its token, and must stay the owner of its writes.
      id: `oidc-${hashOf([issuer, subject, rights.write])}`,
      ...{...rights, admin: false, maxBytes: null, usedBytes: 0, maxTtl, maxStored},
      createdAt: new Date().toISOString(),
      expiresAt: null,
      oidc: {rule: rule.id, subject},
    }
  }

  async #verify(jwt: string, issuer: string): Promise<Claims> {
    if (!this.#keys.has(issuer)) {
      const keys = discoverKeys(issuer)
      keys.catch(() => setTimeout(() => this.#keys.delete(issuer), COOLDOWN_MS).unref())
      this.#keys.set(issuer, keys)
    }
    const checks = {issuer, algorithms: ALGORITHMS, requiredClaims: ['exp'], clockTolerance: CLOCK_TOLERANCE_S}
    try {
      return (await jwtVerify(jwt, await this.#keys.get(issuer)!, checks)).payload
    } catch (error) {
      throw error instanceof SfaError ? error : refuse(`The OIDC token is not valid: ${(error as Error).message}`)
    }
  }
}

/** Finds an issuer's keys by OpenID Connect Discovery. They are fetched again when a token names a new one. */
async function discoverKeys(issuer: string): Promise<JWTVerifyGetKey> {
  const unavailable = (cause: string): SfaError =>
    new SfaError('unavailable', `The server cannot get the keys of ${issuer}: ${cause}`)
  const get = (address: string): Promise<unknown> =>
    getJson(new URL(address), {idleTimeout: ISSUER_TIMEOUT_MS}).catch((error: unknown) => {
      throw unavailable(toSfaError(error).message)
    })
  const found = await get(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`)
  if (!v.is(v.object({issuer: v.literal(issuer), jwks_uri: v.pipe(v.string(), v.check(isSecure))}), found))
    throw unavailable('its configuration names another issuer, or keys without TLS')
  return createRemoteJWKSet(new URL(found.jwks_uri), {
    cooldownDuration: COOLDOWN_MS,
    [customFetch]: async (address: string) => Response.json(await get(address)),
  })
}

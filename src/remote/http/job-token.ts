// The OIDC token of a GitHub Actions job, which a server may accept in place of a stored one.
import * as v from 'valibot'
import {SfaError} from '../../base/error.js'
import {getJson} from '../../platform/network/get-json.js'
import {setting} from '../../platform/settings/settings.js'
import type {Server} from './connection.js'

/** Such a token lasts only minutes, and an upload may take longer. */
const RENEW_MS = 60_000

/**
 * Asks the runner for tokens, if the job has the permission `id-token: write`. Their audience is the server's origin, so
 * that the server can use them nowhere else.
 */
export function jobTokens(origin: string, idleTimeout: number): Server['token'] | undefined {
  const [address, secret] = [setting('ACTIONS_ID_TOKEN_REQUEST_URL'), setting('ACTIONS_ID_TOKEN_REQUEST_TOKEN')]
  if (address === undefined || secret === undefined) return undefined
  const url = new URL(address)
  url.searchParams.set('audience', origin)
  let latest = {token: '', at: -Infinity}
  return async (signal) => {
    if (performance.now() - latest.at < RENEW_MS) return latest.token
    const reply = await getJson(url, {idleTimeout, headers: {authorization: `Bearer ${secret}`}, signal})
    if (!v.is(v.object({value: v.pipe(v.string(), v.regex(/^[\w.-]+$/))}), reply))
      throw new SfaError('unauthorized', 'The runner gave this job no OIDC token', {hint: 'Set SFA_TOKEN instead.'})
    latest = {token: reply.value, at: performance.now()}
    return latest.token
  }
}

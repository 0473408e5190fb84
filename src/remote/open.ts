import {HttpClient} from '../platform/network/http-client.js'
import {requireTls} from '../platform/network/plain-http.js'
import {setting} from '../platform/settings/settings.js'
import {isAbsolute} from '../platform/system/path.js'
import type {RefRules, Repository} from '../repository/repository.js'
import {DirectoryBackend} from './backend/directory.js'
import {retrying} from './backend/retry.js'
import {BackendRemote} from './backend-remote.js'
import {HttpRemote} from './http/client.js'
import {jobTokens} from './http/job-token.js'
import {addressOf} from './names.js'
import {tokenFor} from './token.js'

const DEFAULT_RETRIES = 4
const DEFAULT_IDLE_TIMEOUT_MS = 20_000
const LONGEST_TIMER_MS = 2 ** 31 - 1

export interface RemoteOptions {
  /** For an sfa server. Default: `SFA_TOKEN_NAME` for a remote named NAME, else `SFA_TOKEN`, which serves one server only. */
  token?: string
  /** Lets the token cross the network without TLS. Default: `SFA_ALLOW_HTTP`. */
  allowHttp?: boolean
  /** How often a failed request is repeated. Default: `SFA_RETRIES`, else 4. */
  retries?: number
  /** How many milliseconds a connection may stay silent. Default: `SFA_IDLE_TIMEOUT`, else 20 seconds. */
  idleTimeout?: number
}

/**
 * Opens a remote, which is one of `all` the addresses that an operation will reach: a token that may be another's is
 * refused. It makes no request, so a remote that cannot be reached fails at its first use.
 */
export async function connect(
  remote: string,
  rules: RefRules,
  options: RemoteOptions,
  all: readonly string[],
): Promise<Repository> {
  const url = addressOf(remote)
  const retries = options.retries ?? setting('SFA_RETRIES') ?? DEFAULT_RETRIES
  const idleTimeout = Math.min(
    LONGEST_TIMER_MS,
    options.idleTimeout ?? setting('SFA_IDLE_TIMEOUT') ?? DEFAULT_IDLE_TIMEOUT_MS,
  )
  if (isAbsolute(url)) return new BackendRemote(retrying(new DirectoryBackend(url, idleTimeout), retries), rules)
  if (url.startsWith('s3://')) {
    const [bucket = '', ...prefix] = url.slice('s3://'.length).split('/')
    const {S3Backend} = await import('./backend/s3.js')
    return new BackendRemote(retrying(await S3Backend.open(bucket, prefix.join('/'), idleTimeout), retries), rules)
  }
  const token = tokenFor(url, options.token, all)
  const ofJob = token === undefined ? jobTokens(new URL(url).origin, idleTimeout) : undefined
  if (token ?? ofJob) requireTls(new URL(url), 'The token', options.allowHttp)
  return new HttpRemote({
    url,
    token: ofJob ?? (() => Promise.resolve(token)),
    retries,
    http: new HttpClient(idleTimeout),
  })
}

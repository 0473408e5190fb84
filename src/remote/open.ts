import {SfaError} from '../format/error.js'
import {parseCount, parseDuration} from '../format/units.js'
import {setting} from '../repository/places.js'
import type {Repository} from '../repository/repository.js'
import {DirectoryBackend} from './directory.js'
import {HttpRemote} from './http-remote.js'
import {addressOf, readRemotes} from './names.js'
import {Remote} from './remote.js'
import {retrying} from './retry.js'
import {Transport} from '../repository/transport.js'

const LONGEST_TIMER_MS = 2 ** 31 - 1

export interface RemoteOptions {
  /** For an sfa server. Default: `SFA_TOKEN_NAME` for a remote named NAME, else `SFA_TOKEN`. */
  token?: string
  /** How often a failed request is repeated. Default: `SFA_RETRIES`, else 4. */
  retries?: number
  /** How many milliseconds a connection may stay silent. Default: `SFA_IDLE_TIMEOUT`, else 20 seconds. */
  idleTimeout?: number
}

/** Lets `copy` and `retry` reach two servers without showing either the other's token. */
function ownToken(url: string): string | undefined {
  const names = readRemotes().filter((remote) => remote.url === url)
  return names.map(({name}) => setting(`SFA_TOKEN_${name.toUpperCase().replace(/\W/g, '_')}`)).find(Boolean)
}

/** Makes no request: a remote that cannot be reached fails at its first use. */
export async function openRemote(remote: string, options: RemoteOptions = {}): Promise<Repository> {
  const url = addressOf(remote)
  const retries = options.retries ?? parseCount(setting('SFA_RETRIES') ?? '4')
  const idleTimeout = Math.min(
    LONGEST_TIMER_MS,
    options.idleTimeout ?? parseDuration(setting('SFA_IDLE_TIMEOUT') ?? '20s'),
  )
  if (url.startsWith('/')) return new Remote(retrying(new DirectoryBackend(url), retries))
  if (url.startsWith('s3://')) {
    const [bucket = '', ...prefix] = url.slice('s3://'.length).split('/')
    const {S3Backend} = await import('./s3.js')
    return new Remote(retrying(await S3Backend.open(bucket, prefix.join('/'), idleTimeout), retries))
  }
  const token = (options.token ?? ownToken(url) ?? setting('SFA_TOKEN'))?.trim()
  if (token !== undefined && !/^[\w.~+/=-]+$/.test(token)) {
    throw new SfaError('unauthorized', 'The token holds characters that no token has', {hint: 'Check SFA_TOKEN.'})
  }
  return new HttpRemote({url, token, retries, transport: new Transport(idleTimeout)})
}

// Makes and ends share links.
import {SfaError} from '../base/error.js'
import {requireDuration} from '../base/units.js'
import {type Control, throwIfAborted} from '../platform/control.js'
import type {Repository} from '../repository/repository.js'
import {type NewShare, type Share, shareIdIn, type Shares} from '../repository/shares.js'
import {parseRef} from './names/resolve.js'

const DEFAULT_TTL_MS = 7 * 24 * 3_600_000

export interface ShareOptions extends Control {
  /** Milliseconds until the link ends. Default: 7 days. It ends sooner if the token or the version does. */
  ttl?: number
}

/** @internal */
export function sharesOf({shares, location}: Repository): Shares {
  if (shares) return shares
  throw new SfaError('usage', `${location} is not an sfa server, and only a server has share links`, {
    hint: 'Pass the address of `sfa serve` as --remote. To look at it yourself, run `sfa browse`.',
  })
}

export function share(
  repository: Repository,
  ref: string,
  {ttl = DEFAULT_TTL_MS}: ShareOptions = {},
): Promise<NewShare> {
  requireDuration('--ttl', ttl)
  const {text, path} = parseRef(ref)
  return sharesOf(repository).create(text, path, ttl)
}

/** Takes a link's id, or the link itself. */
export function unshare(repository: Repository, given: string, {signal}: Control = {}): Promise<Share> {
  throwIfAborted(signal)
  return sharesOf(repository).remove(shareIdIn(given) ?? given)
}

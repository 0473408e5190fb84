// Copies an artifact from one repository to another. Fetching and publishing are both copies.
import {hasCode} from '../../base/error.js'
import type {LimitOptions} from '../../files/limits.js'
import {type Control, controlOf} from '../../platform/control.js'
import {nowIn} from '../../repository/clock.js'
import type {Repository} from '../../repository/repository.js'
import {restarting} from '../../repository/update-refs.js'
import {type AddedVersion, checkVersionOptions, type VersionOptions, versionOptionsOf} from '../names/add-version.js'
import {Arrival, lateWarning, PROMOTION} from '../names/arrival.js'
import {type Added, describeAdded, downloaded, remainingTtl} from '../names/describe.js'
import {warnOfShorterLife} from '../names/life.js'
import {readById, readHead} from '../names/read-versions.js'
import {parseWholeRef, resolve} from '../names/resolve.js'
import {labelOf, type Version} from '../names/version-ref.js'
import {type Attested, attestedBy, checkSigned, type SignedOptions} from '../notes/require-signed.js'
import {type CopyRequest, type Transfer, VersionCopy} from './version-copy.js'

export interface CopyOptions
  extends Control, LimitOptions, Pick<VersionOptions, 'ttl' | 'pin' | 'force' | 'keepPrevious'> {
  /** Further artifacts at the destination to deduplicate against, besides the name's latest version. */
  base?: readonly string[]
  /** `full` reads back every byte from the destination, not only what was sent. */
  verify?: 'full'
}

/** What was done on a remote. */
export interface Publication {
  state: 'published'
  /** `uploaded`: what was sent has been read back. `full`: every byte has. */
  verified: 'uploaded' | 'full'
  uploadedBytes: number
}

/** The version is the destination's. The other fields are there only if it, or the source, is a remote. */
export interface CopyResult extends Added, Attested, Partial<Publication> {
  downloadedBytes?: number
}

export function publicationOf(repository: Repository, {verify}: {verify?: 'full'}): Partial<Publication> {
  const {traits, traffic} = repository
  return traits.isShared
    ? {state: 'published', verified: verify ?? 'uploaded', uploadedBytes: traffic.uploadedBytes}
    : {}
}

/** Copies an artifact between two repositories. It becomes its name's latest version, even if it was there before. */
export async function copy(
  from: Repository,
  ref: string,
  to: Repository,
  options: CopyOptions & SignedOptions = {},
): Promise<CopyResult> {
  checkVersionOptions(options)
  const parsed = parseWholeRef(ref)
  const version = await resolve(from, parsed)
  const attested = attestedBy(await checkSigned(from, version, parsed, options))
  const transfer = {...transferOf(options), placement: PROMOTION, resume: true}
  const request = {...versionOptionsOf(options), askedAt: new Date().toISOString()}
  return {...(await copyVersion(from, version, to.withSignal(options.signal), transfer, request)), ...attested}
}

/**
 * Copies an artifact into the store. It displaces the latest version there only if it was made later, if the remote was
 * rolled back to it, or if it is fetched by name and the latest came from the remote and is gone there.
 */
export async function fetchArtifact(
  remote: Repository,
  ref: string,
  store: Repository,
  options: CopyOptions & SignedOptions = {},
): Promise<CopyResult> {
  checkVersionOptions(options)
  const parsed = parseWholeRef(ref)
  const version = await resolve(remote, parsed)
  const attested = attestedBy(await checkSigned(remote, version, parsed, options))
  const byName = parsed.selector.by === 'name'
  const isWithdrawn = async ({id, origin}: Version): Promise<boolean> =>
    byName && origin === remote.location && !(await readById(remote, id))
  const arrival = new Arrival(remote, version, store)
  const displaces = async (latest: Version, present: boolean): Promise<boolean> =>
    (await isWithdrawn(latest)) ||
    (present ? ((await arrival.follows(latest)) ?? false) : !(await arrival.isLate(latest)))
  const transfer = {...transferOf(options), placement: {displaces}}
  const [ttl, origin] = [
    options.ttl ?? remainingTtl(version, await nowIn(remote)),
    store.local ? remote.location : undefined,
  ]
  const request = {...versionOptionsOf(options), ttl, origin}
  const fetched = await copyVersion(remote, version, store.withSignal(options.signal), transfer, request)
  const latest = byName && !fetched.late && (await readHead(store, fetched.name)).latest
  if (latest && latest.id !== fetched.id) {
    options.onWarning?.(
      `Here ${fetched.name} still gives ${labelOf(latest)}. What was fetched is ${fetched.name}@${fetched.version}.`,
    )
  }
  return {...fetched, ...attested}
}

export function transferOf(options: CopyOptions): Transfer {
  return {...controlOf(options), limits: options, base: options.base, verify: options.verify}
}

/** Adds an artifact to another repository under the same id. Repeating it changes nothing. */
export async function copyVersion(
  from: Repository,
  version: Version,
  to: Repository,
  transfer: Transfer,
  request: CopyRequest = {},
): Promise<CopyResult> {
  const copying = new VersionCopy(from, version, to, transfer, request)
  const attempts = (): Promise<AddedVersion> =>
    restarting((restarts) => copying.attempt(restarts > 0 || transfer.resume))
  const added = await attempts().catch((error: unknown) => {
    if (!hasCode(error, 'unauthorized') || !copying.dropTimes()) throw error
    return attempts()
  })
  await warnOfShorterLife(to, request.ttl, transfer)
  if (added.late && transfer.placement !== PROMOTION) transfer.onWarning?.(lateWarning(added, to.location))
  return {...describeAdded(added), ...publicationOf(to, transfer), ...downloaded(from, to)}
}

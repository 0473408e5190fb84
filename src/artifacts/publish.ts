import type {LimitOptions} from '../files/limits.js'
import {SfaError, toSfaError} from '../format/error.js'
import type {ObjectId} from '../format/id.js'
import {openRemote, type RemoteOptions} from '../remote/open.js'
import type {Control} from '../repository/control.js'
import {toArray} from '../repository/pipeline.js'
import type {Repository} from '../repository/repository.js'
import {updateRefs} from '../repository/update-refs.js'
import {checkVersionOptions} from './add-version.js'
import {type CopyOptions, type CopyResult, copyVersion, type VersionCopyOptions} from './copy.js'
import {remainingTtl} from './describe.js'
import {parseWholeRef, resolve} from './resolve.js'
import {
  changeVersion,
  isUnpublished,
  labelOf,
  parseVersion,
  type Pending,
  readById,
  readHead,
  UNPUBLISHED,
  type Version,
} from './versions.js'

export function pendingFor(
  remote: Repository,
  {pin, force, ifAbsent, ifMatch, verify, ttl}: VersionCopyOptions,
): Pending {
  const expiresAt = ttl === undefined ? null : new Date(Date.now() + ttl).toISOString()
  return {remote: remote.location, pin, force, ifAbsent, ifMatch, verify, expiresAt}
}

export async function publish(
  store: Repository,
  ref: string,
  remote: Repository,
  options: CopyOptions = {},
): Promise<CopyResult> {
  checkVersionOptions(options)
  const version = await resolve(store, parseWholeRef(ref))
  const earlier = version.pending?.find((each) => each.remote === remote.location)
  // Whatever an unfinished publication asked for still holds, unless it is asked for otherwise now.
  const asked = Object.entries<unknown>(pendingFor(remote, options)).filter(
    ([, value]) => value !== undefined && value !== null,
  )
  const pending = {...(earlier ?? pendingFor(remote, {ttl: remainingTtl(version)})), ...Object.fromEntries(asked)}
  await setPending(store, version.id, remote.location, pending, options)
  return publishPending(store, version.id, remote.during(options.signal), pending, {...options, resume: true})
}

/** Carries out a publication that the store has on record, and strikes it off only once it is complete. */
export async function publishPending(
  store: Repository,
  id: ObjectId,
  remote: Repository,
  pending: Pending,
  options: CopyOptions & {resume: boolean},
): Promise<CopyResult> {
  const version = await resolve(store, parseWholeRef(id))
  const {pin, force, ifAbsent, ifMatch, verify} = pending
  const ttl = remainingTtl({...pending, pins: []})
  const result = await copyVersion(store, version, remote, {
    ...options,
    pin,
    force,
    ifAbsent,
    ifMatch,
    verify,
    ttl,
  }).catch((cause: unknown) => {
    const {code, message, hint, details} = toSfaError(cause)
    const kept = `It is kept here as ${labelOf(version)}, unpublished: \`sfa retry\` tries again, and \`sfa rm --local ${labelOf(version)}\` gives up.`
    throw new SfaError(code, message, {
      cause,
      details: {...details, id, state: 'unpublished'},
      hint: hint ? `${hint} ${kept}` : kept,
    })
  })
  await setPending(store, id, pending.remote, undefined, {}).catch((error: unknown) => {
    options.onWarning?.(
      `${labelOf(version)} is published, but the store still lists it as unpublished: ${toSfaError(error).message}`,
    )
  })
  return result
}

function setPending(
  store: Repository,
  id: ObjectId,
  remote: string,
  entry: Pending | undefined,
  control: Control,
): Promise<void> {
  return updateRefs(store, control, async () => {
    const version = await readById(store, id)
    const pending = [...(version?.pending?.filter((each) => each.remote !== remote) ?? []), ...(entry ? [entry] : [])]
    return {changes: version ? [changeVersion(version, {pending})] : [], result: undefined}
  })
}

export interface RetryOptions extends Control, LimitOptions, RemoteOptions {
  /** Only this artifact. */
  ref?: string
  /** Publish here, instead of where each was meant to go. */
  remote?: Repository
}

export interface RetryResult {
  published: Array<CopyResult & {remote: string}>
}

/** Tries all, oldest first. If any fails, the first failure is thrown, with the outcomes of all in its details. */
export async function retry(
  store: Repository,
  options: RetryOptions,
  onPublished: (note: unknown, result: CopyResult, remote: Repository) => Promise<void>,
): Promise<RetryResult> {
  const published: RetryResult['published'] = []
  const failures: SfaError[] = []
  /** Later versions of a name wait for a remote that was unavailable, so that they stay the later ones. */
  const unavailable = new Map<string, SfaError>()
  for (const version of await unpublished(store, options.ref)) {
    for (const pending of version.pending ?? []) {
      let remote = options.remote
      try {
        remote ??= await openRemote(pending.remote, options)
        const earlier = unavailable.get(remote.location)
        if (earlier) throw new SfaError(earlier.code, earlier.message, {details: {id: version.id}})
        await warnIfOvertaken(remote.during(options.signal), version, options)
        const result = await publishPending(store, version.id, remote.during(options.signal), pending, {
          ...options,
          resume: true,
        })
        published.push({...result, remote: remote.location})
        await onPublished(pending.note, result, remote.during(options.signal))
      } catch (cause) {
        const error = toSfaError(cause)
        if (error.code === 'interrupted') throw error
        if (error.code === 'unavailable') unavailable.set(remote?.location ?? pending.remote, error)
        failures.push(error)
      } finally {
        if (!options.remote) await remote?.close()
      }
    }
  }
  const [first] = failures
  if (!first) return {published}
  Object.assign(first.details, {
    published,
    failed: failures.map(({code, message, details}) => ({id: details.id, code, message})),
  })
  throw first
}

async function warnIfOvertaken(remote: Repository, {id, record}: Version, {onWarning}: Control): Promise<void> {
  const head = await readHead(remote, record.name).catch(() => undefined)
  if (!head?.latest || head.latest.id === id || head.latest.record.createdAt <= record.createdAt) return
  onWarning?.(
    `${labelOf(head.latest)} in ${remote.location} was made later, but this older one becomes the latest version there.`,
  )
}

async function unpublished(store: Repository, ref: string | undefined): Promise<Version[]> {
  const versions =
    ref === undefined
      ? (await toArray(store.findRefs(UNPUBLISHED))).map(parseVersion)
      : [await resolve(store, parseWholeRef(ref))]
  return versions.filter(isUnpublished).sort((a, b) => Date.parse(a.addedAt) - Date.parse(b.addedAt))
}

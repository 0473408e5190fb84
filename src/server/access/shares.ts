// Share links. Each is a ref in the served store, with the hash of its secret. It keeps nothing from gc.
import {timingSafeEqual} from 'node:crypto'
import * as v from 'valibot'
import {keptUntils} from '../../artifacts/names/earlier-targets.js'
import {holdersOf} from '../../artifacts/names/holds.js'
import {pinsOf} from '../../artifacts/names/pin-refs.js'
import {readById, readVersion} from '../../artifacts/names/read-versions.js'
import {SHARES} from '../../artifacts/names/ref-kinds.js'
import {parseWholeRef} from '../../artifacts/names/resolve.js'
import type {Version} from '../../artifacts/names/version-ref.js'
import {type Opened, openRef, openVersion, requireFile} from '../../artifacts/read/listing.js'
import {SfaError} from '../../base/error.js'
import {requireDuration} from '../../base/units.js'
import {randomHex, sha256} from '../../compute/hash.js'
import {checked, countSchema, idSchema, timeSchema} from '../../format/json.js'
import type {RawPath} from '../../format/objects/tree.js'
import {isLive, type LiveRef} from '../../format/storage/ref.js'
import {toText} from '../../platform/paths.js'
import {toArray} from '../../platform/pipeline.js'
import type {Repository} from '../../repository/repository.js'
import {type Share, shareIdIn} from '../../repository/shares.js'
import {removeUnchangedRefs, updateRefs} from '../../repository/update-refs.js'
import {encodeRaw} from '../http/addresses.js'
import type {Credentials} from './credentials.js'
import {newLinkSecret} from './link-secret.js'
import type {ScopedStore} from './scoped-store.js'
import {SHARED_BY, type Token} from './tokens.js'

const MAX_SHARES_PER_TOKEN = 10_000

const shareSchema = v.object({
  id: v.string(),
  sha256: idSchema,
  token: v.string(),
  rule: v.optional(v.string()),
  artifact: idSchema,
  name: v.string(),
  version: countSchema,
  path: v.string(),
  expiresAt: timeSchema,
})

type StoredShare = v.InferOutput<typeof shareSchema>

const parse = (ref: LiveRef): StoredShare => checked(shareSchema, ref.content.value, `The ref ${ref.key}`)
const describe = ({id, name, version, path, expiresAt}: StoredShare): Share => ({
  id,
  name,
  version,
  path: toText(path),
  expiresAt,
})
const hasEnded = ({expiresAt}: StoredShare): boolean => Date.parse(expiresAt) <= Date.now()

/** Whoever may read a version may share it. `link` is relative to the server's address. */
export async function createShare(
  store: Repository,
  scoped: ScopedStore,
  {ref, path, ttl}: {ref: string; path: RawPath; ttl: number},
): Promise<Share & {link: string}> {
  requireDuration('--ttl', ttl)
  if (ttl === 0) throw new SfaError('usage', '--ttl must be more than 0')
  const {token} = scoped.scope
  const opened = await openRef(scoped, {...parseWholeRef(ref), path})
  const isDirectory = opened.node.type === 'directory'
  if (!isDirectory) requireFile(opened)

  const own = await toArray(store.findRefs(`${SHARED_BY}${token.id}/`))
  const ended = own.filter((each) => hasEnded(parse(each)))
  if (own.length - ended.length >= MAX_SHARES_PER_TOKEN)
    throw new SfaError('limit-exceeded', `This token has ${MAX_SHARES_PER_TOKEN} share links`, {
      hint: 'End some with `sfa unshare`.',
    })
  await removeUnchangedRefs(store, ended, {})

  const {id: artifact, record, version} = opened.version
  const ends = [token.expiresAt, (await outlivesTtl(store, opened.version)) ? null : opened.version.expiresAt].map(
    (time) => Date.parse(time ?? '') || Infinity,
  )
  const end = Math.min(Date.now() + ttl, ...ends)
  if (end <= Date.now())
    throw new SfaError('expired', `${record.name}@${version} has expired, and the next gc removes it`, {
      hint: 'Pin it first.',
      details: {status: 410},
    })
  return updateRefs(store, {}, () => {
    const id = randomHex(6)
    const secret = newLinkSecret(id)
    const value: StoredShare = {
      ...{id, sha256: sha256(Buffer.from(secret)), token: token.id, rule: token.oidc?.rule},
      ...{artifact, name: record.name, version, path: opened.path, expiresAt: new Date(end).toISOString()},
    }
    const changes = [
      {key: SHARES + id, expect: 0, content: {value, roots: [], aliases: [`${SHARED_BY}${token.id}/${id}`]}},
    ]
    const link = `share/${secret}/${isDirectory ? '' : encodeRaw(opened.name)}`
    return Promise.resolve({changes, result: {...describe(value), link}})
  })
}

/** Whether gc keeps a version whatever its ttl says: for a pin, a rollback, a task or a worker. */
async function outlivesTtl(store: Repository, version: Version): Promise<boolean> {
  const {tasks, workers} = await holdersOf(store, version.id)
  const keptUntil = (await keptUntils(store, version.id)).get(version.id) ?? ''
  return [...tasks, ...workers, ...(await pinsOf(store, version))].length > 0 || Date.parse(keptUntil) > Date.now()
}

async function versionOf(store: Repository, {name, version, artifact}: StoredShare): Promise<Version | undefined> {
  const found = (await readVersion(store, name, version)) ?? (await readById(store, artifact))
  return found?.id === artifact ? found : undefined
}

/** Removes the links of OIDC rules that are gone, so that they stay ended if a rule comes back. */
export async function removeOrphanedShares(store: Repository, credentials: Credentials): Promise<void> {
  const orphaned = []
  for await (const ref of store.listRefs(SHARES))
    if (parse(ref).rule !== undefined && !(await credentials.isInForce(parse(ref)))) orphaned.push(ref)
  if (orphaned.length > 0) await removeUnchangedRefs(store, orphaned, {})
}

export function removeShare(store: Repository, token: Token, id: string): Promise<Share> {
  return updateRefs(store, {}, async () => {
    const ref = await store.readRef(SHARES + id)
    if (!isLive(ref) || !(token.admin || parse(ref).token === token.id))
      throw new SfaError('not-found', 'This token has made no share link with that id', {
        hint: 'An admin token can end any.',
      })
    return {changes: [{key: ref.key, expect: ref.generation, content: null}], result: describe(parse(ref))}
  })
}

export async function listShares(store: Repository, token: Token): Promise<Share[]> {
  const refs = await toArray(store.findRefs(SHARED_BY + (token.admin ? '' : `${token.id}/`)))
  const shares = []
  for (const share of refs.map(parse)) if (!hasEnded(share) && (await versionOf(store, share))) shares.push(share)
  return shares.map(describe)
}

/** What a link reaches, or undefined if it is unknown or has ended, or if its token or its version has. */
export async function openShare(
  store: Repository,
  credentials: Credentials,
  secret: string,
): Promise<(Opened & {id: string}) | undefined> {
  const ref = await store.readRef(SHARES + (shareIdIn(secret) ?? ''))
  const share = isLive(ref) ? parse(ref) : undefined
  if (!share || !timingSafeEqual(Buffer.from(share.sha256), Buffer.from(sha256(Buffer.from(secret))))) return undefined
  if (hasEnded(share) || !(await credentials.isInForce(share))) return undefined
  const version = await versionOf(store, share)
  return version && {...(await openVersion(store, version, share.path)), id: share.id}
}

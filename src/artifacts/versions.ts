import {isDeepStrictEqual} from 'node:util'
import * as v from 'valibot'
import {type ArtifactRecord, checkRecord, encodeRecord} from '../format/artifact.js'
import {corrupt} from '../format/error.js'
import type {ObjectId} from '../format/id.js'
import {checked, countSchema, timeSchema} from '../format/json.js'
import {isLive, type LiveRef, type RefContent} from '../format/ref.js'
import type {Reference} from '../format/references.js'
import {sha256} from '../repository/hash.js'
import type {RefChange, RefReader, Repository} from '../repository/repository.js'

/** Later than any time a JavaScript date of four digits can hold, so that subtracting from it reverses the order. */
const END_OF_TIME = 999_999_999_999_999

/** A publication that was asked for and is not complete, with what `retry` needs in order to repeat it. */
const pendingSchema = v.object({
  remote: v.string(),
  pin: v.optional(v.string()),
  force: v.optional(v.boolean()),
  ifAbsent: v.optional(v.boolean()),
  ifMatch: v.optional(v.string()),
  verify: v.optional(v.literal('full')),
  /** What the publisher wants done once it has succeeded. */
  note: v.optional(v.unknown()),
  expiresAt: v.nullable(timeSchema),
})

export type Pending = v.InferOutput<typeof pendingSchema>

const versionSchema = v.object({
  record: v.unknown(),
  version: countSchema,
  addedAt: timeSchema,
  expiresAt: v.nullable(timeSchema),
  /** The pins that may point here. Pinning writes this first, so that it conflicts with a removal. */
  pins: v.array(v.string()),
  /** Only in a local store, once publishing was asked for. With nothing pending, it has succeeded. */
  pending: v.optional(v.array(pendingSchema)),
})

/** What the ref of a version, or of a pin, says. It holds the whole record, so that listing reads no pack. */
export interface VersionValue extends v.InferOutput<typeof versionSchema> {
  record: ArtifactRecord
}

export interface Version extends VersionValue {
  id: ObjectId
  /** The ref that this was read from: the version's own, or a pin's. */
  ref: LiveRef
}

export const VERSIONS = 'version/'
export const HEADS = 'head/'
export const BY_ID = 'id/'
export const BY_AGE = 'age/'
export const UNPUBLISHED = 'unpublished/'

export const versionKey = (name: string, version: number): string => `${VERSIONS}${name}@${version}`
/** Holds a version number of the name that was once the highest. It is only where the search for the highest starts. */
const headKey = (name: string): string => HEADS + name

export const labelOf = ({record, version}: VersionValue): string => `${record.name}@${version}`

export const isUnpublished = ({pending = []}: VersionValue): boolean => pending.length > 0

export function rootOf(record: ArtifactRecord): Reference {
  const bytes = encodeRecord(record)
  return {kind: 'artifact', id: sha256(bytes), size: bytes.length}
}

/** Sorts newest first, and is what `list` pages by. */
export function ageKey(addedAt: string, id: ObjectId): string {
  return `${String(END_OF_TIME - Date.parse(addedAt)).padStart(15, '0')}-${id.slice(0, 16)}`
}

export function versionContent({record, version, addedAt, expiresAt, pins, pending}: VersionValue): RefContent {
  const root = rootOf(record)
  const aliases = [
    BY_ID + root.id,
    BY_AGE + ageKey(addedAt, root.id),
    ...(pending?.length ? [UNPUBLISHED + root.id] : []),
  ]
  return {value: {record, version, addedAt, expiresAt, pins, ...(pending && {pending})}, roots: [root], aliases}
}

export function parseVersion(ref: LiveRef): Version {
  const value = checked(versionSchema, ref.content.value, `The ref ${ref.key}`)
  const record = checkRecord(value.record)
  const root = rootOf(record)
  const misplaced = ref.key.startsWith(VERSIONS) && ref.key !== versionKey(record.name, value.version)
  if (misplaced || !isDeepStrictEqual(ref.content.roots, [root]))
    throw corrupt(`The ref ${ref.key} does not match its record`)
  return {...value, record, id: root.id, ref}
}

export async function readVersion(repository: RefReader, name: string, version: number): Promise<Version | undefined> {
  const ref = await repository.readRef(versionKey(name, version))
  return isLive(ref) ? parseVersion(ref) : undefined
}

export async function readById(repository: RefReader, id: ObjectId): Promise<Version | undefined> {
  const ref = await repository.readAlias(BY_ID + id)
  const version = ref && parseVersion(ref)
  if (version && version.id !== id) throw corrupt(`The ref ${version.ref.key} claims the id of another artifact`)
  return version
}

/** The versions whose `NAME@N` starts with `prefix`, those of one name together. */
export async function* listVersions(repository: Repository, prefix = ''): AsyncGenerator<Version> {
  for await (const ref of repository.listRefs(VERSIONS + prefix)) yield parseVersion(ref)
}

export interface Head {
  /** The highest number that the name has had, removed versions included. */
  highest: number
  latest: Version | undefined
}

export async function readHead(repository: RefReader, name: string): Promise<Head> {
  const hint = await repository.readRef(headKey(name))
  let highest = checked(countSchema, hint?.content?.value ?? 0, `The ref ${headKey(name)}`)
  while (await repository.readRef(versionKey(name, highest + 1))) highest++
  for (let version = highest; version > 0; version--) {
    const ref = await repository.readRef(versionKey(name, version))
    // Numbers are taken in order and leave tombstones, so a gap means that the hint is false.
    if (!ref) throw corrupt(`The ref ${versionKey(name, version)} is missing`)
    const latest = isLive(ref) && parseVersion(ref)
    if (latest) return {highest, latest}
  }
  return {highest, latest: undefined}
}

/** The version that `record` would be after `head`. Its time never precedes the last one's, whatever the clock says. */
export function nextVersion(head: Head, record: ArtifactRecord, ttl: number | undefined): VersionValue {
  const now = Date.now()
  const addedAt = new Date(Math.max(now, head.latest ? Date.parse(head.latest.addedAt) + 1 : 0)).toISOString()
  const expiresAt = ttl === undefined ? null : new Date(now + ttl).toISOString()
  return {record, version: head.highest + 1, addedAt, expiresAt, pins: []}
}

export function createVersion(value: VersionValue): RefChange[] {
  const {name} = value.record
  return [
    {key: versionKey(name, value.version), expect: 0, content: versionContent(value)},
    {key: headKey(name), expect: 'any', content: {value: value.version, roots: [], aliases: []}},
  ]
}

export function changeVersion(version: Version, changes: Partial<VersionValue> | null): RefChange {
  const {key, generation} = version.ref
  return {key, expect: generation, content: changes && versionContent({...version, ...changes})}
}

import type {ArtifactRecord} from '../format/artifact.js'
import {SfaError} from '../format/error.js'
import type {ObjectId} from '../format/id.js'
import type {RefReader} from '../repository/repository.js'
import type {RefPlan} from '../repository/update-refs.js'
import {movePin, pinLabel, readPin, requireMovable, withPin} from './pins.js'
import {idPrefix} from './resolve.js'
import {requireDuration} from './rules.js'
import {
  changeVersion,
  createVersion,
  type Head,
  labelOf,
  nextVersion,
  type Pending,
  readById,
  readHead,
  rootOf,
  type Version,
  type VersionValue,
} from './versions.js'

export interface VersionOptions {
  /** Succeed only if the name is new, or its latest version has the same digest. In that case nothing is added. */
  ifAbsent?: boolean
  /** Succeed only if the name's latest version has this id. */
  ifMatch?: string
  /** Milliseconds until gc may remove the version. */
  ttl?: number
  /** Pin the version under this label. */
  pin?: string
  /** Let `pin` move an existing pin. */
  force?: boolean
}

export type AddedVersion = VersionValue & {id: ObjectId}

export function checkVersionOptions({
  ifAbsent,
  ifMatch,
  ttl,
  pin,
  verify = 'full',
}: VersionOptions & {verify?: string}): void {
  if (verify !== 'full') throw new SfaError('usage', `--verify can only be "full", not "${verify}"`)
  requireDuration('--ttl', ttl)
  if (pin !== undefined) pinLabel(pin)
  if (ifMatch === undefined) return
  if (ifAbsent) throw new SfaError('usage', '--if-absent and --if-match exclude each other')
  if (idPrefix(ifMatch) === undefined) throw new SfaError('usage', `--if-match needs an artifact id, not "${ifMatch}"`)
}

/** Refuses, before any work is done, whatever can be refused without knowing the new content. */
export async function checkConditions(
  repository: RefReader,
  name: string,
  {ifAbsent, ifMatch, pin, force}: VersionOptions,
): Promise<void> {
  if (ifMatch !== undefined) requireMatch(name, await readHead(repository, name), ifMatch)
  if (pin !== undefined && !ifAbsent) requireMovable(await readPin(repository, pinLabel(pin)), undefined, force)
}

/**
 * The ref changes that make `record` the next version of its name, unless it is there already. Taking the number is
 * what excludes other writers.
 */
export async function planVersion(
  repository: RefReader,
  record: ArtifactRecord,
  options: VersionOptions & {pending?: Pending[]},
): Promise<RefPlan<AddedVersion>> {
  const {id} = rootOf(record)
  // In this order, a writer that adds the same artifact in between makes this one lose its number and plan again.
  const head = await readHead(repository, record.name)
  const existing = (await readById(repository, id)) ?? applyConditions(record, head, options)
  const result = existing ?? {...nextVersion(head, record, options.ttl), pending: options.pending, id}
  const bases = existing && [existing.ref]
  if (options.pin === undefined) return {changes: existing ? [] : createVersion(result), bases, result}

  const pin = await readPin(repository, pinLabel(options.pin))
  requireMovable(pin, result.id, options.force)
  if (pin.target?.id === existing?.id && existing?.pins.includes(pin.label)) return {changes: [], bases, result}
  const pins = withPin(result, pin.label)
  const first = existing ? [changeVersion(existing, {pins})] : createVersion({...result, pins})
  return {changes: [...first, ...(await movePin(repository, pin, result))], bases, result}
}

/** Returns the version that stands in for `record`, if `ifAbsent` finds one with the same content. */
function applyConditions(record: ArtifactRecord, head: Head, {ifMatch, ifAbsent}: VersionOptions): Version | undefined {
  if (ifMatch !== undefined) requireMatch(record.name, head, ifMatch)
  const existing = ifAbsent ? head.latest : undefined
  if (!existing || existing.record.root.id === record.root.id) return existing
  throw new SfaError('conflict', `${labelOf(existing)} already exists with other content`, {
    details: {existing: existing.id, digest: existing.record.root.id},
  })
}

function requireMatch(name: string, {latest}: Head, expected: string): void {
  if (latest?.id.startsWith(idPrefix(expected)!)) return
  const state = latest ? `The latest version of ${name} is ${latest.id}` : `${name} has no version`
  throw new SfaError('conflict', `${state}, not ${expected}`, {details: {expected, actual: latest?.id ?? null}})
}

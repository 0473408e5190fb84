import type {ArtifactRecord} from '../format/artifact.js'
import {SfaError} from '../format/error.js'
import type {ObjectId} from '../format/id.js'
import type {Repository} from '../repository/repository.js'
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
  readHead,
  rootOf,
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

/** Refuses, before any work is done, whatever can be refused without knowing the content. */
export async function checkVersionOptions(
  repository: Repository,
  name: string,
  options: VersionOptions,
): Promise<void> {
  const {ifAbsent, ifMatch, ttl, pin, force} = options
  requireDuration('--ttl', ttl)
  if (ifAbsent && ifMatch !== undefined) throw new SfaError('usage', '--if-absent and --if-match exclude each other')
  if (ifMatch !== undefined) requireMatch(name, await readHead(repository, name), ifMatch)
  if (pin !== undefined) {
    const state = await readPin(repository, pinLabel(pin))
    if (!ifAbsent) requireMovable(state, undefined, force)
  }
}

/** The ref changes that make `record` the next version of its name. Taking the number is what excludes other writers. */
export async function planVersion(
  repository: Repository,
  record: ArtifactRecord,
  options: VersionOptions,
): Promise<RefPlan<AddedVersion>> {
  const head = await readHead(repository, record.name)
  if (options.ifMatch !== undefined) requireMatch(record.name, head, options.ifMatch)
  const existing = options.ifAbsent ? head.latest : undefined
  if (existing && existing.record.root.id !== record.root.id) {
    throw new SfaError('conflict', `${labelOf(existing)} already exists with other content`, {
      details: {id: existing.id, digest: existing.record.root.id},
    })
  }
  const result = existing ?? {...nextVersion(head, record, options.ttl), id: rootOf(record).id}
  if (options.pin === undefined) return {changes: existing ? [] : createVersion(result), result}

  const pin = await readPin(repository, pinLabel(options.pin))
  requireMovable(pin, result.id, options.force)
  const pins = withPin(result, pin.label)
  const first = existing ? [changeVersion(existing, {pins})] : createVersion({...result, pins})
  return {changes: [...first, ...(await movePin(repository, pin, result))], result}
}

function requireMatch(name: string, {latest}: Head, expected: string): void {
  const prefix = idPrefix(expected)
  if (prefix === undefined) throw new SfaError('usage', `--if-match needs an artifact id, not "${expected}"`)
  if (latest?.id.startsWith(prefix)) return
  const state = latest ? `The latest version of ${name} is ${latest.id}` : `${name} has no version`
  throw new SfaError('conflict', `${state}, not ${expected}`, {details: {expected, actual: latest?.id ?? null}})
}

// Decides how an artifact becomes a version of its name: its number, the conditions on it, and its pin.
import {SfaError} from '../../base/error.js'
import {requireDuration} from '../../base/units.js'
import type {ObjectId} from '../../format/id.js'
import type {ArtifactRecord} from '../../format/objects/record.js'
import {allOrFirstError} from '../../platform/pipeline.js'
import {shifted} from '../../repository/clock.js'
import type {RefReader} from '../../repository/repository.js'
import type {RefChange} from '../../repository/transaction.js'
import type {RefPlan} from '../../repository/update-refs.js'
import {type Precedence} from './arrival.js'
import {changeVersion, createVersion, nextVersion} from './change-versions.js'
import {allowedTtl, longerLife} from './life.js'
import {movePin, pinLabel, type PinState, readPin, requireMovable, unlessUnauthorized, withPin} from './pin-refs.js'
import {type Head, readById, readHead, readHeadHint} from './read-versions.js'
import {idPrefix} from './resolve.js'
import {isReservation, versionKey} from './version-keys.js'
import {
  identify,
  labelOf,
  madeAt,
  numbersOf,
  rootOf,
  type Version,
  type VersionId,
  type VersionValue,
} from './version-ref.js'

export interface VersionOptions {
  /** Add only to a new name. If its latest version, or its version at `pin`, has this digest, succeed and add nothing. */
  ifAbsent?: boolean
  /** Succeed only if the name's latest version has this id. */
  ifMatch?: string
  /** @internal Succeed only if the name has no version, whatever its content. */
  ifNew?: boolean
  /** Milliseconds until gc may remove the version. */
  ttl?: number
  /** Pin the version under this label. */
  pin?: string
  /** Let `pin` move an existing pin. */
  force?: boolean
  /** Milliseconds for which the earlier target of a moved pin is kept. Default: 30 days. */
  keepPrevious?: number
}

/** Everything that decides how an artifact is added to a name. */
export interface VersionRequest
  extends VersionOptions, Pick<VersionValue, 'madeAt' | 'rolledBackAt' | 'origin' | 'pending'> {
  /** When, by this machine's clock, someone asked for it to become the latest. That is a rollback if it was there before, or is the older one. */
  askedAt?: string
  precedence?: Precedence
}

export function versionOptionsOf(options: VersionOptions): VersionOptions {
  const {ifAbsent, ifMatch, ifNew, ttl, pin, force, keepPrevious} = options
  return {ifAbsent, ifMatch, ifNew, ttl, pin, force, keepPrevious}
}

export interface AddedVersion extends VersionValue {
  id: ObjectId
  /** It was there already, and is now kept for longer. */
  isExtended?: boolean
  /** What the pin pointed at, if it is moved. */
  previous?: VersionId
}

export function checkVersionOptions(options: VersionOptions & {verify?: string}): void {
  const {ifAbsent, ifMatch, ttl, pin, verify = 'full'} = options
  if (verify !== 'full') throw new SfaError('usage', `--verify can only be "full", not "${verify}"`)
  requireDuration('--ttl', ttl)
  requireDuration('--keep-previous', options.keepPrevious)
  if (pin !== undefined) pinLabel(pin)
  if (ifMatch === undefined) return
  if (ifAbsent) throw new SfaError('usage', '--if-absent and --if-match exclude each other')
  if (idPrefix(ifMatch) !== undefined) return
  const hint = idPrefix(`sha256:${ifMatch}`) && `Did you mean sha256:${ifMatch}?`
  throw new SfaError('usage', `--if-match needs an artifact id, not "${ifMatch}"`, {hint})
}

/** Refuses, before any work is done, whatever can be refused without knowing the new content. */
export async function checkConditions(
  repository: RefReader,
  name: string,
  {ifAbsent, ifMatch, pin, force}: VersionOptions,
): Promise<void> {
  if (ifMatch !== undefined) requireMatch(name, await readHead(repository, name), ifMatch)
  if (pin !== undefined && !ifAbsent) {
    const state = await readPin(repository, pinLabel(pin))
    requireMovable(state, undefined, force, state.target?.record.name === name)
  }
}

/** What a repository says about a name, an artifact and a pin. */
export interface NameState {
  head: Head
  /** The artifact's version, if the repository has it. */
  present: Version | undefined
  pin: PinState | undefined
}

/**
 * Reads what adding `record` depends on. The id is looked up after the highest number was seen to be taken, so that a
 * writer that adds the same artifact later makes this one lose its number and plan again.
 */
export async function readNameState(repository: RefReader, record: ArtifactRecord, label?: string): Promise<NameState> {
  const {id} = rootOf(record)
  const hint = await readHeadHint(repository, record.name)
  const [head, present, pin] = await allOrFirstError([
    readHead(repository, record.name, hint),
    readById(repository, id),
    label === undefined ? undefined : readPin(repository, pinLabel(label)),
  ])
  return {head, present: head.highest === hint ? present : await readById(repository, id), pin}
}

/**
 * Plans the ref changes that add `record` to its name: as the latest version or, with `precedence`, perhaps as a late
 * one. An artifact that is already there gets a new number only if it is to become the latest again. Taking it excludes
 * other writers, and so makes it safe to plan on a `state` that was read earlier. A version that stands in for the new
 * one gets at least the life that was asked for.
 */
export async function planVersion(
  repository: RefReader,
  record: ArtifactRecord,
  options: VersionRequest,
  state?: NameState,
): Promise<RefPlan<AddedVersion>> {
  const {id} = rootOf(record)
  const {precedence} = options
  const {head, present, pin} = state ?? (await readNameState(repository, record, options.pin))
  const unused = precedence && (await unusedReservation(repository, record.name, head))
  const offset = (await repository.clockOffset?.()) ?? 0
  const askedAt = options.askedAt && shifted(options.askedAt, offset)
  const now = Date.now() + offset
  const ttl = await allowedTtl(repository, options.ttl)

  const {latest} = head
  const isLatest = present && (latest?.id === id || present.version > head.highest)
  const becomesLatest =
    !isLatest && (!latest || ((await precedence?.displaces(latest, present !== undefined)) ?? !present))
  const existing = present && !becomesLatest ? present : await applyConditions(repository, record, head, pin, options)
  const life = existing && longerLife(existing, ttl, now)
  const result: AddedVersion = existing
    ? {...existing, ...life, isExtended: life !== undefined}
    : {...nextVersion(head, record, ttl, !becomesLatest, now), madeAt: (present ?? options).madeAt, id}
  const base = existing ?? present

  const pinning = pin && (await needsMove(pin, existing, result, options)) ? pin : undefined
  const pins = pinning ? withPin(result, pinning.label) : result.pins
  const changes: RefChange[] = []
  if (existing) {
    if (pinning ?? life) changes.push(changeVersion(existing, {...life, pins}))
  } else {
    const reserved = !becomesLatest && unused
    if (reserved) result.version = head.highest
    const rollsBack = latest && (present ?? madeAt(result) < madeAt(latest))
    if (becomesLatest) result.rolledBackAt = (rollsBack ? askedAt : undefined) ?? options.rolledBackAt
    result.origin = options.origin
    result.earlier = present && numbersOf(present)
    changes.push(...createVersion({...result, pins, pending: options.pending ?? present?.pending}, reserved))
    if (present) changes.push(changeVersion(present, {repeated: true, earlier: undefined, pending: undefined}))
  }
  const move = pinning && (await movePin(repository, pinning, result, options.keepPrevious))
  if (pinning?.target && pinning.target.id !== result.id) result.previous = identify(pinning.target)
  return {changes: [...changes, ...(move?.changes ?? [])], prepare: move?.prepare, bases: base && [base.ref], result}
}

/** Whether the highest number was taken for a late version that is not there: its writer died, or is racing this one. */
async function unusedReservation(repository: RefReader, name: string, {highest, latest}: Head): Promise<boolean> {
  if (!latest || highest === latest.version) return false
  const [numbered, late] = [versionKey(name, highest), versionKey(name, highest, true)]
  return isReservation(await repository.readRef(numbered)) && !(await unlessUnauthorized(repository.readRef(late)))
}

/** Whether the pin still has to be pointed at `version`. Throws if it may not be moved. */
async function needsMove(
  pin: PinState,
  existing: Version | undefined,
  version: AddedVersion,
  {force, precedence}: VersionRequest,
): Promise<boolean> {
  const {target, label} = pin
  if (!target) return true
  if (target.id === version.id) return existing?.version === target.version && !existing.pins.includes(label)
  requireMovable(pin, version.id, force, hasSameContent(target, version.record))
  return (await precedence?.displacesPinned?.(target)) ?? true
}

const hasSameContent = ({record}: Version, other: ArtifactRecord): boolean =>
  record.name === other.name && record.root.id === other.root.id

/** Returns the version that stands in for `record`, if `ifAbsent` finds one with the same content. */
async function applyConditions(
  repository: RefReader,
  record: ArtifactRecord,
  head: Head,
  pin: PinState | undefined,
  {ifMatch, ifAbsent, ifNew}: VersionOptions,
): Promise<Version | undefined> {
  if (ifMatch !== undefined) requireMatch(record.name, head, ifMatch)
  if (ifNew && head.latest) throw new SfaError('conflict', `${labelOf(head.latest)} already exists`)
  if (!ifAbsent) return undefined
  const pinned =
    pin?.target && hasSameContent(pin.target, record) ? await readById(repository, pin.target.id) : undefined
  const existing = pinned ?? head.latest
  if (!existing || hasSameContent(existing, record)) return existing
  throw new SfaError('conflict', `${labelOf(existing)} already exists with other content`, {
    details: {existing: existing.id, digest: existing.record.root.id},
  })
}

function requireMatch(name: string, {latest}: Head, expected: string): void {
  if (latest?.id.startsWith(idPrefix(expected)!)) return
  const state = latest ? `The latest version of ${name} is ${latest.id}` : `${name} has no version`
  throw new SfaError('conflict', `${state}, not ${expected}`, {details: {expected, actual: latest?.id ?? null}})
}

import {isDeepStrictEqual} from 'node:util'
import {
  EARLIER,
  earlierContent,
  earlierKey,
  KEEP_PREVIOUS_MS,
  labelOfEarlier,
  readEarlier,
} from '../../artifacts/names/earlier-targets.js'
import {artifactsHeldBy, HISTORY, holdAlias, parseHoldKey, TASKS, WORKERS} from '../../artifacts/names/holds.js'
import {HOOKS} from '../../artifacts/names/hook-refs.js'
import {lastsAsLong, safeUntil} from '../../artifacts/names/life.js'
import {
  ATTESTATIONS,
  LABELS,
  noteContent,
  type NoteKind,
  parseNoteKey,
  parseNotes,
} from '../../artifacts/names/note-refs.js'
import {PIN_LOGS} from '../../artifacts/names/pin-log.js'
import {pinContent, pinLabel, PINS, readPin} from '../../artifacts/names/pin-refs.js'
import {readById, readHead, readVersion} from '../../artifacts/names/read-versions.js'
import {HOLDINGS, prefixOf, type RefPrefix, RETENTION, SHARES, TOKENS} from '../../artifacts/names/ref-kinds.js'
import {HEADS, isReservation, LATE, versionKey, VERSIONS} from '../../artifacts/names/version-keys.js'
import {numbersOf, parseVersion, type Version, versionContent} from '../../artifacts/names/version-ref.js'
import {LABEL_NOTES} from '../../artifacts/notes/added-labels.js'
import {ATTESTATION_NOTES, genuine} from '../../artifacts/notes/attestations.js'
import {SfaError} from '../../base/error.js'
import {isLive, type LiveRef, type Ref, type RefContent} from '../../format/storage/ref.js'
import {RESULTS, tryDecodeShared} from '../../format/tasks/shared-result.js'
import {Draft} from '../../repository/draft.js'
import type {RefReader} from '../../repository/repository.js'
import type {RefChange} from '../../repository/transaction.js'
import {NATIVE} from '../../signing/primitives.js'
import {isSearchKey, MAX_SEARCH_KEYS} from '../../tasks/checkpoints/search-keys.js'
import {holdContent, holdKey} from '../../workers/lifecycle/hold.js'
import {isNewSegment, onlyGrows, type WriteObjects} from './chains.js'
import {needsAdmin, type Scope} from '../access/scope.js'

/** Later versions of a name never have earlier times, so one far in the future would escape retention for good. */
const CLOCK_SKEW_MS = 24 * 3_600_000

interface Context {
  /** The store's refs, with the commit's earlier changes applied. */
  refs: RefReader
  scope: Scope
  objects: WriteObjects
}

/** Throws if a change is forbidden. Returns false if it was planned on refs that have changed since. */
type Rule = (change: RefChange, context: Context) => Promise<boolean>

const refuse: Rule = ({key}, {scope}) => Promise.reject(scope.refusal('write', key))

/** Who may write each kind of ref. An admin may make any change, unless the rule `bindsAdmins`. */
const WRITE_RULES: Record<RefPrefix, {rule: Rule; bindsAdmins?: true}> = {
  [VERSIONS]: {rule: permitNumbered},
  [LATE]: {rule: compareAndSwap(permitVersion)},
  [HEADS]: {rule: permitHead},
  [PINS]: {rule: compareAndSwap(permitPin)},
  [PIN_LOGS]: {rule: refuse, bindsAdmins: true},
  [EARLIER]: {rule: compareAndSwap(permitEarlier)},
  [ATTESTATIONS]: {rule: compareAndSwap(permitAttestations)},
  [LABELS]: {rule: compareAndSwap(permitLabels)},
  [TASKS]: {rule: compareAndSwap(permitTask)},
  [HISTORY]: {rule: compareAndSwap(permitSegment)},
  [RESULTS]: {rule: permitResult},
  [WORKERS]: {rule: permitHold, bindsAdmins: true},
  [HOOKS]: {rule: refuse},
  [RETENTION]: {rule: refuse},
  [TOKENS]: {rule: refuse, bindsAdmins: true},
  [SHARES]: {rule: refuse, bindsAdmins: true},
  [HOLDINGS]: {rule: refuse, bindsAdmins: true},
}

/**
 * Throws unless the token may make these changes. Without admin rights it may only add: the next version of a name, a
 * checkpoint, a shared result, notes or a new pin. It may also move the pins that it was made for. Returns false if the changes were planned on refs that have changed since.
 */
export async function permit(
  store: RefReader,
  scope: Scope,
  changes: readonly RefChange[],
  objects: WriteObjects,
): Promise<boolean> {
  const refs = new Draft(store)
  for (const change of changes) {
    const prefix = prefixOf(change.key)
    // A kind of ref that only a later release knows is for admins alone.
    const {rule, bindsAdmins} = prefix ? WRITE_RULES[prefix] : {rule: refuse}
    if (scope.token.admin && !bindsAdmins) continue
    if (!(await rule(change, {refs, scope, objects}))) return false
    refs.add([change])
  }
  return true
}

/** The ref that a change would write. Throws for a removal, and for a key that the token may not see. */
function proposedRef({key, content}: RefChange, scope: Scope): LiveRef {
  scope.requireSee('write', key)
  if (!content) throw needsAdmin('Removing')
  return {key, generation: 0, content}
}

/** The rule for a kind of ref whose changes must name the generation that they replace. */
function compareAndSwap(check: (ref: LiveRef, current: Ref | undefined, context: Context) => Promise<boolean>): Rule {
  return async (change, context) => {
    const ref = proposedRef(change, context.scope)
    if (change.expect === 'any') throw malformed(ref.key)
    const current = await context.refs.readRef(ref.key)
    return change.expect === (current?.generation ?? 0) && check(ref, current, context)
  }
}

/** A ref under VERSIONS is a version, or the tombstone with which a late version reserves the name's next number. */
async function permitNumbered(change: RefChange, context: Context): Promise<boolean> {
  const [{key, expect, content}, {refs, scope}] = [change, context]
  if (content || expect !== 0) return compareAndSwap(permitVersion)(change, context)
  scope.requireSee('write', key)
  if (await refs.readRef(key)) return false
  scope.requireWrite(key)
  const name = key.slice(VERSIONS.length).replace(/@\d+$/, '')
  if (key !== versionKey(name, (await readHead(refs, name)).highest + 1)) throw malformed(key)
  return true
}

async function permitVersion(ref: LiveRef, current: Ref | undefined, context: Context): Promise<boolean> {
  if (isLive(current)) return permitAmendment(ref, parseVersion(current), context)
  const {refs, scope} = context
  scope.requireWrite(ref.key)
  if (current) throw malformed(ref.key)
  const version = parseVersion(ref)
  scope.requireLife(version)
  const {highest, latest} = await readHead(refs, version.record.name)
  const present = await readById(refs, version.id)
  if (present && (version.late ?? present.version !== version.earlier?.at(-1))) return false
  if (version.late) {
    if (!isReservation(await refs.readRef(versionKey(version.record.name, version.version)))) throw malformed(ref.key)
  } else if (version.version <= highest) return false
  const latestTime = Math.max(Date.now() + CLOCK_SKEW_MS, Date.parse(latest?.addedAt ?? '0') + 1)
  if (version.version > highest + 1 || Date.parse(version.addedAt) > latestTime) throw malformed(ref.key)
  const earlier = present && numbersOf(present)
  return permitOnly(ref, versionContent({...version, pending: undefined, repeated: undefined, earlier}))
}

/**
 * An existing version may only note a pin that is about to be made or has moved on, or that its artifact now has a higher number. A token
 * that could add it anew may also keep it for longer.
 */
async function permitAmendment(ref: LiveRef, before: Version, {refs, scope}: Context): Promise<boolean> {
  const {pins, repeated, expiresAt, keptUntil} = parseVersion(ref)
  const life = {expiresAt, keptUntil}
  if (!lastsAsLong(life, before)) throw needsAdmin("Shortening a version's life")
  if (expiresAt !== before.expiresAt || keptUntil !== before.keptUntil) {
    scope.requireWrite(ref.key)
    // A version that had no ttl gains only a time before which no rule removes it.
    scope.requireLife({expiresAt: before.expiresAt === null ? (keptUntil ?? null) : expiresAt})
  }
  const isRepeated = repeated && (await readById(refs, before.id))?.earlier?.includes(before.version)
  for (const label of before.pins.filter((each) => !pins.includes(each))) {
    scope.requireMove(PINS + label)
    if ((await readPin(refs, label)).target?.id === before.id) throw needsAdmin('Removing a pin')
  }
  for (const label of pins) if (!before.pins.includes(label)) scope.requireWrite(PINS + label)
  const repetition = isRepeated && {repeated, earlier: undefined}
  return permitOnly(ref, versionContent({...before, ...life, pins, pending: undefined, ...repetition}))
}

async function permitHead(change: RefChange, {refs, scope}: Context): Promise<boolean> {
  const ref = proposedRef(change, scope)
  scope.requireWrite(ref.key)
  const {value} = ref.content
  const {highest} = await readHead(refs, ref.key.slice(HEADS.length))
  if (typeof value !== 'number' || !Number.isInteger(value) || value < 1 || value > highest) throw malformed(ref.key)
  return permitOnly(ref, {value, roots: [], aliases: []})
}

async function permitPin(ref: LiveRef, current: Ref | undefined, {refs, scope}: Context): Promise<boolean> {
  scope.requireWrite(ref.key)
  if (isLive(current) && parseVersion(current).id !== parseVersion(ref).id) scope.requireMove(ref.key)
  const label = pinLabel(ref.key)
  const target = parseVersion(ref)
  const version = await readVersion(refs, target.record.name, target.version)
  // The first release's gc may have removed the version of an earlier target.
  const kept = version?.pins.includes(label) ? version : !version && (await readEarlier(refs, target.id, label))
  if (version) scope.requireSee('read', version.ref.key)
  if (!kept) throw malformed(ref.key)
  return permitOnly(ref, pinContent(kept, label))
}

/** Whoever may move a pin may keep its target, but only for the usual time or longer, since they may delete nothing. */
async function permitEarlier(ref: LiveRef, current: Ref | undefined, {refs, scope}: Context): Promise<boolean> {
  scope.requireMove(ref.key)
  const label = labelOfEarlier(ref.key)
  const [{target}, kept] = [await readPin(refs, label), parseVersion(ref)]
  if (target?.id !== kept.id) return false
  if (
    safeUntil(kept) < Date.now() + KEEP_PREVIOUS_MS - CLOCK_SKEW_MS ||
    (isLive(current) && !lastsAsLong(kept, parseVersion(current)))
  )
    throw needsAdmin("Keeping a pin's earlier target for less than 30 days")
  if (ref.key !== earlierKey(target.id, label)) throw malformed(ref.key)
  return permitOnly(ref, earlierContent(target, kept.keptUntil!))
}

/** Attestations may only be added, and only such as are valid for the artifact. Whom to trust is for the readers. */
function permitAttestations(ref: LiveRef, current: Ref | undefined, {scope}: Context): Promise<boolean> {
  const {had, notes} = permitNotes(ATTESTATION_NOTES, ref, current, scope)
  if (!isDeepStrictEqual(notes.slice(0, had.length), had)) throw needsAdmin('Removing an attestation')
  if (!notes.slice(had.length).every((stored) => genuine(stored, parseNoteKey(ref.key)!))) throw malformed(ref.key)
  return Promise.resolve(true)
}

function permitLabels(ref: LiveRef, current: Ref | undefined, {scope}: Context): Promise<boolean> {
  permitNotes(LABEL_NOTES, ref, current, scope)
  return Promise.resolve(true)
}

/** Whoever may add versions to a name may write its notes. Returns those that there were, and those that there will be. */
function permitNotes<Note>(
  {schema}: NoteKind<Note>,
  ref: LiveRef,
  current: Ref | undefined,
  scope: Scope,
): Record<'had' | 'notes', Note[]> {
  scope.requireWrite(ref.key)
  const {notes, writtenAt} = parseNotes(schema, ref)
  if (Date.parse(writtenAt) > Date.now() + CLOCK_SKEW_MS) throw malformed(ref.key)
  permitOnly(ref, noteContent(notes, writtenAt))
  return {had: parseNotes(schema, current).notes, notes}
}

async function permitTask(ref: LiveRef, current: Ref | undefined, {refs, scope, objects}: Context): Promise<boolean> {
  scope.requireWrite(ref.key)
  if (!(await onlyGrows(refs, current, ref, objects))) throw malformed(ref.key)
  const task = ref.key.slice(TASKS.length)
  const keys = ref.content.aliases.filter((alias) => isSearchKey(alias, task)).slice(0, MAX_SEARCH_KEYS)
  return permitOnly(ref, {...ref.content, aliases: [...artifactsHeldBy(ref).map((id) => holdAlias(id, task)), ...keys]})
}

async function permitSegment(ref: LiveRef, current: Ref | undefined, {scope, objects}: Context): Promise<boolean> {
  scope.requireWrite(ref.key)
  if (!(await isNewSegment(current, ref, objects.usable))) throw malformed(ref.key)
  return true
}

/**
 * Only the signer that a result's key names can make its envelope. Whoever has read an envelope could send it again, so
 * none replaces one that was signed later.
 */
async function permitResult({key, expect, content}: RefChange, {refs, scope}: Context): Promise<boolean> {
  if (!content) throw needsAdmin('Removing')
  const shared = tryDecodeShared({key, generation: 0, content}, NATIVE)
  // Whether a generation matches would tell the token of results that it may not read.
  if (typeof shared === 'string' || expect !== 'any' || Date.parse(shared.createdAt) > Date.now() + CLOCK_SKEW_MS)
    throw malformed(key)
  scope.requireWrite(TASKS + shared.task)
  const current = await refs.readRef(key)
  const before = isLive(current) ? tryDecodeShared(current, NATIVE) : undefined
  return typeof before !== 'object' || before.createdAt <= shared.createdAt
}

/**
 * Whoever may add versions to a name may hold and release those that came from a worker. No token may write a worker
 * record, since it has commands that this machine runs.
 */
async function permitHold({key, content}: RefChange, {refs, scope}: Context): Promise<boolean> {
  scope.requireSee('write', key)
  const held = parseHoldKey(key)
  if (!held) throw malformed(key)
  scope.requireWrite(key)
  if (!content) return true
  const version = await readById(refs, held.id)
  if (!version) return false
  if (holdKey(version.record) !== key) throw malformed(key)
  return permitOnly({key, generation: 0, content}, holdContent(version))
}

/** Permits a ref if it has exactly the expected content, and throws otherwise. */
function permitOnly({key, content}: LiveRef, expected: RefContent): true {
  if (!isDeepStrictEqual(content, expected)) throw malformed(key)
  return true
}

const malformed = (key: string): SfaError =>
  new SfaError('unauthorized', `This token may not change ${key} in that way`)

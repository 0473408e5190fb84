// Every kind of ref that sfa writes. gc, verify, repair and the server all go by this table, so a kind that is
// added here is counted, checked and guarded.
import type {LiveRef, Ref} from '../../format/storage/ref.js'
import {RESULTS, tryDecodeShared} from '../../format/tasks/shared-result.js'
import type {RefRules} from '../../repository/repository.js'
import {EARLIER, labelOfEarlier} from './earlier-targets.js'
import {HISTORY, parseHoldKey, taskOfKey, TASKS, WORKERS} from './holds.js'
import {HOOKS} from './hook-refs.js'
import {ATTESTATIONS, LABELS, parseNoteKey} from './note-refs.js'
import {PIN_LOGS} from './pin-log.js'
import {PINS} from './pin-refs.js'
import {BY_ID, HEADS, LATE, versionKey, VERSIONS} from './version-keys.js'
import {parseVersion} from './version-ref.js'

/** All retention rules are one ref, so that gc reads a consistent set. */
export const RETENTION = 'retention'
export const TOKENS = 'token/'
export const SHARES = 'share/'
/** `holding/TOKEN/KEY` says that a token with a limit on what it stores has written the ref KEY. */
export const HOLDINGS = 'holding/'

interface RefKind {
  /**
   * What its roots are. `artifact`: one artifact, whose record is in the ref's value too. `chain`: checkpoints, and what
   * they need. `result`: a phase's result. `holds`: artifacts that are versions as well.
   */
  holds: 'artifact' | 'chain' | 'result' | 'holds' | 'nothing'
  /** Whether gc ends it by ttl, retention or size, or it lasts until its owner removes it. */
  endedBy: 'gc' | 'owner'
  /** What a token's globs must match in order to use it. Without this, it is for admins alone. */
  subjectOf?: (key: string) => string | undefined
  /** For a kind whose key has no subject: a token may read such a ref if it may read a ref with one of these keys. */
  readWith?: (ref: LiveRef) => string[]
  /** A further key that a token must be able to read, in order to read what the ref holds. */
  alsoNeeds?: (ref: LiveRef) => string
  /** Whether nothing is lost with it, so that repair may delete it if it is damaged. */
  isDisposable?: true
}

/** The name in a version's key. */
export const nameIn = (key: string): string => key.slice(key.indexOf('/') + 1).replace(/@\d+$/, '')

const nameOfNoted = (key: string): string | undefined => parseNoteKey(key)?.record.name

function ownersOfResult(ref: LiveRef): string[] {
  const shared = tryDecodeShared(ref)
  if (typeof shared !== 'object') return []
  return [TASKS + shared.task, ...(shared.artifact ? [HEADS + shared.artifact.name] : [])]
}

/** By the prefix of the key. */
const REF_KINDS = {
  [VERSIONS]: {holds: 'artifact', endedBy: 'gc', subjectOf: nameIn},
  [LATE]: {holds: 'artifact', endedBy: 'gc', subjectOf: nameIn},
  [HEADS]: {holds: 'nothing', endedBy: 'owner', subjectOf: (key) => key.slice(HEADS.length), isDisposable: true},
  [PINS]: {holds: 'artifact', endedBy: 'owner', subjectOf: (key) => key},
  [PIN_LOGS]: {holds: 'nothing', endedBy: 'owner', subjectOf: (key) => PINS + key.slice(PIN_LOGS.length)},
  [EARLIER]: {
    holds: 'artifact',
    endedBy: 'gc',
    subjectOf: (key) => PINS + labelOfEarlier(key),
    alsoNeeds: (ref) => HEADS + parseVersion(ref).record.name,
  },
  [ATTESTATIONS]: {holds: 'nothing', endedBy: 'gc', subjectOf: nameOfNoted},
  [LABELS]: {holds: 'nothing', endedBy: 'gc', subjectOf: nameOfNoted},
  [TASKS]: {holds: 'chain', endedBy: 'owner', subjectOf: (key) => key},
  [HISTORY]: {holds: 'chain', endedBy: 'owner', subjectOf: (key) => TASKS + taskOfKey(key)},
  [RESULTS]: {holds: 'result', endedBy: 'gc', readWith: ownersOfResult, isDisposable: true},
  [WORKERS]: {holds: 'holds', endedBy: 'owner', subjectOf: (key) => parseHoldKey(key)?.name},
  [HOOKS]: {holds: 'nothing', endedBy: 'gc', isDisposable: true},
  [RETENTION]: {holds: 'nothing', endedBy: 'owner'},
  [TOKENS]: {holds: 'nothing', endedBy: 'owner'},
  [SHARES]: {holds: 'nothing', endedBy: 'owner'},
  [HOLDINGS]: {holds: 'nothing', endedBy: 'owner'},
} satisfies Record<string, RefKind>

export type RefPrefix = keyof typeof REF_KINDS

const PREFIXES = Object.keys(REF_KINDS) as RefPrefix[]

/** The prefix that gives a key's kind, or undefined for a kind that only a later release knows. */
export const prefixOf = (key: string): RefPrefix | undefined => PREFIXES.find((prefix) => key.startsWith(prefix))

export function kindOf(key: string): RefKind | undefined {
  const prefix = prefixOf(key)
  return prefix && REF_KINDS[prefix]
}

export const prefixesWhere = (test: (kind: RefKind) => boolean | undefined): RefPrefix[] =>
  PREFIXES.filter((prefix) => test(REF_KINDS[prefix]))

/** The kinds of ref whose objects gc must keep, whatever their size. */
export const OWNED = prefixesWhere(({holds, endedBy}) => holds !== 'nothing' && endedBy === 'owner')

export const REF_RULES: RefRules = {
  isUniqueAlias: (alias) => alias.startsWith(BY_ID),
  /** A head is written after the version that it names, and a removed version leaves a tombstone. */
  *keysImpliedBy({key, content}: Ref) {
    const highest = key.startsWith(HEADS) && typeof content?.value === 'number' ? content.value : 0
    for (let version = highest; version > 0; version--) yield versionKey(key.slice(HEADS.length), version)
  },
  disposable: prefixesWhere(({isDisposable}) => isDisposable),
}

import {SfaError} from '../../base/error.js'
import {Glob, NOT_A_LIST} from '../../base/glob.js'
import {requireCount} from '../../base/units.js'
import type {LiveRef} from '../../format/storage/ref.js'
import {labelTerm, nameTerms, type Query} from '../../format/storage/search-terms.js'
import {type Control, Meter} from '../../platform/control.js'
import {nowIn} from '../../repository/clock.js'
import type {Candidate, RepositoryReader} from '../../repository/repository.js'
import {type Artifact, describe, hasExpired} from '../names/describe.js'
import {keptUntils} from '../names/earlier-targets.js'
import {listVersions} from '../names/read-versions.js'
import {nameIn} from '../names/ref-kinds.js'
import {ageKey, BY_AGE} from '../names/version-keys.js'
import {parseVersion, type Version} from '../names/version-ref.js'
import {addedLabelsUnder} from '../notes/added-labels.js'
import {hasLabels} from './pick.js'

export const LIST_STATES = ['stored', 'unpublished', 'published', 'pinned', 'expired'] as const

export interface ListOptions extends Control {
  /** Matches whole names. */
  glob?: string
  worker?: string
  task?: string
  owner?: string
  /** All of these must match. */
  labels?: Record<string, string>
  /** An artifact's `state`; or `pinned`; or `expired`, for unpinned versions whose ttl has passed. */
  state?: (typeof LIST_STATES)[number]
  limit?: number
  /** The `next` of the page before. */
  after?: string
  /** @internal Only those with this value in the label `ci.branch` or `branch`. */
  branch?: string
  /** @internal Only those that were added at or after this time. */
  since?: number
  /** @internal Ends the page after looking at about this many versions, however few of them match. */
  maxExamined?: number
}

export interface ListResult {
  /** Newest first. */
  artifacts: Artifact[]
  /** Null on the last page. */
  next: string | null
}

const BRANCH_LABELS = ['ci.branch', 'branch']

const cursorOf = ({addedAt, id}: Version): string => ageKey(addedAt, id)

/** The cursor after which come the versions that were added before a time. */
export const cursorAt = (time: number): string => ageKey(new Date(time).toISOString(), 'f'.repeat(16))

const timeIn = (cursor: string): string => cursor.split('-')[0]!

/** Lists the versions that match, newest first, a page at a time. */
export async function list(repository: RepositoryReader, options: ListOptions = {}): Promise<ListResult> {
  const {limit = Infinity, after, state, since, maxExamined = Infinity} = options
  requireCount('--limit', options.limit, 1)
  if (after !== undefined && !/^\d{15}-[0-9a-f]{16}$/.test(after)) {
    throw new SfaError('usage', `--after needs the \`next\` value of an earlier page, not "${after}"`)
  }
  if (state !== undefined && !LIST_STATES.includes(state)) {
    throw new SfaError('usage', `--state must be one of ${LIST_STATES.join(', ')}`)
  }
  const glob = options.glob === undefined ? undefined : new Glob(options.glob)
  const meter = new Meter(options, 'listing', 'items')
  const isFiltered = [
    glob,
    state,
    options.worker,
    options.task,
    options.owner,
    options.branch,
    ...Object.values(options.labels ?? {}),
  ].some((filter) => filter !== undefined)
  const readsAll = repository.traits.hasPointers && (isFiltered || limit === Infinity)
  const now = state === 'expired' ? await nowIn(repository) : Date.now()
  const addedLabelsOf = await addedLabelsUnder(repository, glob?.prefix ?? '')
  const artifacts: Artifact[] = []
  let last: Version | undefined
  let kept: Map<string, string> | undefined
  let [examined, reached] = [0, '']
  const oldest = since === undefined ? undefined : cursorAt(since)
  for await (const {cursor, ref} of newestFirst(repository, options, glob?.prefix ?? '', readsAll)) {
    await meter.advance(1)
    if (oldest !== undefined && cursor > oldest) break
    // This cursor has no part of an id, since the version there may be one that the caller may not see.
    if (++examined > maxExamined && timeIn(cursor) !== reached) return {artifacts, next: `${reached}-${'f'.repeat(16)}`}
    reached = timeIn(cursor)
    if (!ref || glob?.matches(nameIn(ref.key)) === false) continue
    const version = parseVersion(ref)
    const addedLabels = await addedLabelsOf(version)
    if (!hasProvenance(version, addedLabels, options)) continue
    if (version.expiresAt !== null) kept ??= await keptUntils(repository)
    const artifact = await describe(repository, version, {addedLabels, keptUntil: kept?.get(version.id)})
    if (state !== undefined && !statesOf(artifact, now).includes(state)) continue
    if (artifacts.length === limit) return {artifacts, next: cursorOf(last!)}
    artifacts.push(artifact)
    last = version
  }
  if (glob?.listed.length && artifacts.length === 0 && after === undefined)
    options.onWarning?.(`The pattern "${glob.source}" matches nothing. ${NOT_A_LIST}`)
  return {artifacts, next: null}
}

/** Goes by the index or by age, unless only the names with a `prefix` are wanted, or it is cheaper to read all versions and sort them. */
async function* newestFirst(
  repository: RepositoryReader,
  options: ListOptions,
  prefix: string,
  readsAll: boolean,
): AsyncGenerator<Candidate> {
  const {after = '', maxExamined} = options
  if (repository.searchVersions && (prefix === '' || maxExamined !== undefined)) {
    yield* repository.searchVersions(queryOf(options), after)
  } else if (prefix === '' && !readsAll) {
    for await (const ref of repository.findRefs(BY_AGE, BY_AGE + after))
      yield {cursor: cursorOf(parseVersion(ref)), ref}
  } else {
    const found = new Map<string, LiveRef>()
    for await (const version of listVersions(repository, prefix)) found.set(cursorOf(version), version.ref)
    for (const cursor of [...found.keys()].sort()) if (cursor > after) yield {cursor, ref: found.get(cursor)}
  }
}

function queryOf({glob = '', labels = {}, branch}: ListOptions): Query {
  const terms = [...nameTerms(glob), ...Object.entries(labels).map(([key, value]) => labelTerm(key, value))]
  return branch === undefined ? [terms] : BRANCH_LABELS.map((key) => [...terms, labelTerm(key, branch)])
}

function hasProvenance(version: Version, addedLabels: Record<string, string>, wanted: ListOptions): boolean {
  const {record} = version
  const {branch} = wanted
  return (
    (branch === undefined || BRANCH_LABELS.some((key) => hasLabels(version, addedLabels, {[key]: branch}))) &&
    (['worker', 'task', 'owner'] as const).every((key) => wanted[key] === undefined || record[key] === wanted[key]) &&
    hasLabels(version, addedLabels, wanted.labels)
  )
}

function statesOf({state, pins, expiresAt}: Artifact, now: number): string[] {
  if (pins.length > 0) return [state, 'pinned']
  return state !== 'unpublished' && hasExpired({expiresAt}, now) ? [state, 'expired'] : [state]
}

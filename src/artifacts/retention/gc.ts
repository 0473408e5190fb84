// gc decides which versions, tasks and shared results go, deletes their refs, and then has the repository free the space.
import {hasCode, SfaError, toSfaError} from '../../base/error.js'
import {requireCount} from '../../base/units.js'
import {type ObjectId} from '../../format/id.js'
import {isLive, type LiveRef} from '../../format/storage/ref.js'
import {RESULTS} from '../../format/tasks/shared-result.js'
import {type Control, controlOf, Meter} from '../../platform/control.js'
import {batches, toArray} from '../../platform/pipeline.js'
import {nowIn} from '../../repository/clock.js'
import type {Repository, RepositoryReader} from '../../repository/repository.js'
import {removeUnchangedRefs, updateRefs} from '../../repository/update-refs.js'
import {expectsCheckpoint, stillAwaited} from '../names/awaiting-checkpoint.js'
import {removeVersions} from '../names/change-versions.js'
import {EARLIER} from '../names/earlier-targets.js'
import {artifactsHeldBy, HISTORY, TASKS, WORKERS} from '../names/holds.js'
import {artifactOfHooks, HOOKS} from '../names/hook-refs.js'
import {safeUntil} from '../names/life.js'
import {PINS} from '../names/pin-refs.js'
import {listVersions} from '../names/read-versions.js'
import {OWNED, type RefPrefix} from '../names/ref-kinds.js'
import {versionKey} from '../names/version-keys.js'
import {parseVersion, type Version, type VersionId} from '../names/version-ref.js'
import {chooseEvictions} from './eviction.js'
import {Expiry, type KeepReason, type RemoveReason, summarise, type Summary, type Verdict} from './expiry.js'
import {listNotes, spentNotes} from './remains.js'
import {keptResults} from './result-expiry.js'
import {isForTasks, readRules, warnUnmatched} from './rules.js'
import {
  judgeTasks,
  type KeptTask,
  refsOfRemoval,
  type RemovedTask,
  removedTasksOf,
  removeTasks,
  type TaskRemoval,
} from './task-expiry.js'

/** Small enough for the space that a store keeps in reserve. */
const REMOVALS_PER_COMMIT = 250
const TASKS_PER_COMMIT = 25
const MAX_LIKELIEST = 1000

export interface GcOptions extends Control {
  /** Also evict the unpinned versions that do not fit in this many bytes beside the newer ones. */
  maxSize?: number
  /** Leave no dead byte on disk, whatever the cost in copying. */
  compact?: boolean
  /** Regroups harder, also on a directory or S3 remote. */
  aggressive?: boolean
  /** Work out the result, and change nothing. */
  dryRun?: boolean
}

export interface GcResult {
  removed: Array<VersionId & {reason: RemoveReason}>
  /** Only in a dry run. */
  kept?: Array<VersionId & {reason: KeepReason}>
  /** The tasks that went, if any did. */
  removedTasks?: RemovedTask[]
  /** Only in a dry run: the tasks that a rule matches and that stay, if there are any. */
  keptTasks?: KeptTask[]
  /** How many shared results of phases went, if any did. */
  removedResults?: number
  /** In a dry run, an estimate. */
  freedBytes: number
}

type Removal = Verdict & {keep: false}

export async function gc(repository: Repository, options: GcOptions = {}): Promise<GcResult> {
  requireCount('--max-size', options.maxSize)
  // These are written with their versions or before them, so they are read first.
  const hooks = await toArray(repository.listRefs(HOOKS))
  const notes = await listNotes(repository)
  const {verdicts, tasks, results, lapsed, held, now} = await judgeAll(repository, options)
  const counted = results.length > 0 && {removedResults: results.length}
  const removals = verdicts.filter((verdict) => !verdict.keep).reverse()
  const {compact, aggressive, maxSize: maxBytes} = options
  const collecting = {...controlOf(options), compact, aggressive, maxBytes, newestFirst: likeliestPulled(verdicts)}

  if (options.dryRun) {
    const others = [...results, ...lapsed, ...tasks.removals.flatMap(refsOfRemoval)]
    const dryRunWithout = new Set([...removals.map(keyOf), ...others.map(({key}) => key)])
    const kept = verdicts.filter((verdict) => verdict.keep).reverse()
    const freedBytes = await repository.collectGarbage({...collecting, dryRunWithout})
    const ofTasks = {...reportTasks(tasks.removals), ...(tasks.kept.length > 0 && {keptTasks: tasks.kept})}
    return {removed: removals.map(report), kept: kept.map(report), ...ofTasks, ...counted, freedBytes}
  }

  const removed: Removal[] = []
  const removedTasks: TaskRemoval[] = []
  let freedBytes = 0
  const makingRoom = <T>(remove: () => Promise<T>): Promise<T> =>
    remove().catch(async (error: unknown) => {
      if (!hasCode(toSfaError(error), 'no-space')) throw error
      freedBytes += await repository.collectGarbage({...collecting, compact: false, aggressive: false})
      return remove()
    })
  try {
    for (const batch of batches(removals, REMOVALS_PER_COMMIT))
      removed.push(...(await makingRoom(() => removeUnchanged(repository, batch, options))))
    for (const batch of batches(tasks.removals, TASKS_PER_COMMIT))
      removedTasks.push(...(await makingRoom(() => removeTasks(repository, batch, options))))
    const staying = new Set(verdicts.filter(({keep}) => keep).map(({version}) => version.id))
    const spent = [...results, ...lapsed, ...hooks.filter((ref) => !staying.has(artifactOfHooks(ref)))]
    // A version that changed while it was being judged has stayed, and so has whatever else is held.
    const gone = new Set(removed)
    const spared = removals.filter((each) => !gone.has(each)).map(({version}) => version.id)
    const fates = {
      staying: new Set([...staying, ...spared, ...held]),
      removed: new Set(removed.map(({version}) => version.id)),
    }
    const orphans = spentNotes(notes, fates, now)
    for (const batch of batches([...spent, ...orphans], REMOVALS_PER_COMMIT))
      await makingRoom(() => removeUnchangedRefs(repository, batch, options))
    freedBytes += await repository.collectGarbage(collecting)
  } catch (cause) {
    const error = toSfaError(cause)
    Object.assign(error.details, {removed: removed.map(report)}, reportTasks(removedTasks))
    if (error.code !== 'no-space') throw error
    const less = options.compact ? 'Run `sfa gc` without --compact, or free' : 'Free'
    const message = `The disk of ${repository.location} is too full for gc to finish: ${error.message}`
    const hint = `Nothing is damaged. ${less} a few megabytes there by other means, then try again.`
    throw new SfaError('no-space', message, {cause, details: error.details, hint})
  }
  return {removed: removed.map(report), ...reportTasks(removedTasks), ...counted, freedBytes}
}

const keyOf = ({version}: Verdict): string => versionKey(version.name, version.version, version.late)

/** The keys of the kept versions: every name's latest, newest first, then every name's second latest, and so on. */
function likeliestPulled(verdicts: readonly Verdict[]): string[] {
  const counts = new Map<string, number>()
  const byRank: Verdict[][] = []
  for (const verdict of verdicts.filter(({keep}) => keep)) {
    const rank = counts.get(verdict.version.name) ?? 0
    counts.set(verdict.version.name, rank + 1)
    if (rank < MAX_LIKELIEST) (byRank[rank] ??= []).push(verdict)
  }
  const ordered = byRank.flatMap((peers) => peers.sort((a, b) => b.version.addedAt - a.version.addedAt))
  return ordered.slice(0, MAX_LIKELIEST).map(keyOf)
}

function report<Reason>({version, reason}: {version: Summary; reason: Reason}): VersionId & {reason: Reason} {
  return {id: version.id, name: version.name, version: version.version, reason}
}

function reportTasks(removals: readonly TaskRemoval[]): Pick<GcResult, 'removedTasks'> {
  const removedTasks = removedTasksOf(removals)
  return removedTasks.length > 0 ? {removedTasks} : {}
}

interface Judgement {
  verdicts: Verdict[]
  tasks: {kept: KeptTask[]; removals: TaskRemoval[]}
  /** The shared results that go, and the refs of pins' earlier targets whose time is over. */
  results: LiveRef[]
  lapsed: LiveRef[]
  /** The artifacts that something holds, with or without a version. */
  held: ObjectId[]
  now: number
}

/**
 * Results are read before versions, since each is written
 * after its artifact. Versions are read before pins: one that is pinned in between has changed, and so will not be removed.
 * Pins are read before their earlier targets, since each of those is kept before its pin moves.
 */
async function judgeAll(repository: RepositoryReader, options: GcOptions): Promise<Judgement> {
  const results = await toArray(repository.listRefs(RESULTS))
  const meter = new Meter(options, 'listing', 'items')
  const now = await nowIn(repository)
  const names = new Map<string, Summary[]>()
  // Only eviction needs these.
  const refs = new Map<Summary, LiveRef>()
  const expecting: Version[] = []
  for await (const version of listVersions(repository)) {
    if (expectsCheckpoint(version, now)) expecting.push(version)
    const summary = summarise(version, now)
    if (!names.get(summary.name)?.push(summary)) names.set(summary.name, [summary])
    if (options.maxSize !== undefined) refs.set(summary, version.ref)
    await meter.advance(1)
  }
  // Only eviction needs the refs that hold no artifact.
  const owned = new Map<RefPrefix, LiveRef[]>()
  for (const prefix of OWNED.filter((each) => each !== HISTORY || options.maxSize !== undefined))
    owned.set(prefix, await toArray(repository.listRefs(prefix)))
  const [pins, tasks, workers] = [owned.get(PINS)!, owned.get(TASKS)!, owned.get(WORKERS)!]
  const earlier = (await toArray(repository.listRefs(EARLIER))).map(parseVersion)
  const previous = earlier.filter((target) => safeUntil(target) > now)
  const awaited = await stillAwaited(repository, expecting, tasks)
  const protections = new Map([
    ...awaited.map(({id}) => [id, 'task'] as const),
    ...workers.flatMap(artifactsHeldBy).map((id) => [id, 'worker'] as const),
    ...tasks.flatMap(artifactsHeldBy).map((id) => [id, 'task'] as const),
    ...previous.map(({id}) => [id, 'previous'] as const),
    ...pins.map((ref) => [parseVersion(ref).id, 'pinned'] as const),
  ])

  const {rules} = await readRules(repository)
  const judgedTasks = await judgeTasks(repository, tasks, {rules, now}, options)
  const ending = new Set(judgedTasks.removals.flatMap(refsOfRemoval).map(({key}) => key))
  const stays = ({key}: LiveRef): boolean => !ending.has(key)
  const expiry = new Expiry(
    rules.filter((rule) => !isForTasks(rule)),
    now,
  )
  const verdicts = expiry.judge([...names.values()].reverse(), protections)
  for (const glob of expiry.unmatched) warnUnmatched(glob, options)
  const kept = verdicts.filter(({keep}) => keep).map(({version}) => version)
  const stayingResults = keptResults(
    results,
    {artifacts: new Set(kept.map(({id}) => id)), tasks: tasks.filter(stays)},
    now,
    options.compact,
  )

  let evicted = new Set<LiveRef>()
  if (options.maxSize !== undefined) {
    // The result of an unpublished artifact is what spares the next `run` the command.
    const unpublished = new Set<string | undefined>(kept.filter((each) => each.unpublished).map(({id}) => id))
    const candidates = [
      ...kept
        .filter(({id}) => !protections.has(id))
        .map((version) => ({ref: refs.get(version)!, addedAt: version.addedAt, artifact: version.id})),
      ...stayingResults,
    ]
    const evictable = candidates.filter(({artifact}) => !unpublished.has(artifact))
    const waiting = candidates.filter(({artifact}) => unpublished.has(artifact))
    const protectedRefs = [
      ...[...owned.values()].flat().filter(stays),
      ...[...previous, ...awaited, ...waiting].map(({ref}) => ref),
    ]
    evicted = await chooseEvictions(repository, {protectedRefs, evictable}, options.maxSize, options)
  }
  const gone = new Set(kept.filter((version) => evicted.has(refs.get(version)!)))
  warnOfFallbacks(verdicts, gone, options)
  const staying = new Set(stayingResults.map(({ref}) => ref))
  return {
    verdicts: verdicts.map((each) => (gone.has(each.version) ? {...each, keep: false, reason: 'max-size'} : each)),
    tasks: judgedTasks,
    results: results.filter((ref) => !staying.has(ref) || evicted.has(ref)),
    lapsed: earlier.filter((target) => safeUntil(target) <= now).map(({ref}) => ref),
    held: [...protections.keys()],
    now,
  }
}

/** Names the latest versions that are evicted while an older one stays. A name's verdicts start with its latest. */
function warnOfFallbacks(verdicts: readonly Verdict[], evicted: ReadonlySet<Summary>, {onWarning}: Control): void {
  const latest = new Map<string, Summary>()
  for (const {version} of verdicts.filter(({keep}) => keep)) {
    const first = latest.get(version.name)
    if (first && evicted.has(first) && !evicted.has(version))
      onWarning?.(
        `${first.name}@${first.version} does not fit in --max-size, which leaves an older version as the latest.`,
      )
    if (!first || !evicted.has(version)) latest.set(version.name, version)
  }
}

/** Removes versions, except those that have changed since they were judged. Returns the removed ones. */
function removeUnchanged(repository: Repository, removals: readonly Removal[], control: Control): Promise<Removal[]> {
  const tried = new Set<Removal>()
  return updateRefs(repository, control, async () => {
    const current = await Promise.all(removals.map((removal) => repository.readRef(keyOf(removal))))
    const isUnchanged = (i: number): boolean => current[i]?.generation === removals[i]!.version.generation
    // A remote keeps the changes that an attempt made before it lost a race.
    const result = removals.filter((removal, i) => isUnchanged(i) || (tried.has(removal) && !isLive(current[i])))
    for (const removal of result) tried.add(removal)
    const unchanged = current.filter((_, i) => isUnchanged(i))
    return {changes: await removeVersions(repository, unchanged.filter(isLive).map(parseVersion)), result}
  })
}

// gc deletes the refs of the versions, tasks and shared results that are to go, and then has the repository free the space.
import {hasCode, SfaError, toSfaError} from '../../base/error.js'
import {requireCount} from '../../base/units.js'
import {isLive} from '../../format/storage/ref.js'
import {type Control, controlOf} from '../../platform/control.js'
import {batches, toArray} from '../../platform/pipeline.js'
import type {CollectOptions, Repository} from '../../repository/repository.js'
import {removeUnchangedRefs, updateRefs} from '../../repository/update-refs.js'
import {removeVersions} from '../names/change-versions.js'
import {artifactOfHooks, HOOKS} from '../names/hook-refs.js'
import {versionKey} from '../names/version-keys.js'
import {parseVersion, type VersionId} from '../names/version-ref.js'
import type {KeepReason, RemoveReason, Summary, Verdict} from './expiry.js'
import {judgeAll} from './judge.js'
import {listNotes, spentNotes} from './remains.js'
import {type KeptTask, refsOfRemoval, type RemovedTask, removedTasksOf, removeTasks} from './task-expiry.js'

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
  if (options.dryRun) return dryRun(repository, options)
  const done: GcResult = {removed: [], freedBytes: 0}
  const warned = new Set<string>()
  const onWarning = (warning: string): void => {
    if (!warned.has(warning)) options.onWarning?.(warning)
    warned.add(warning)
  }
  const run = async ({maxSize, compact}: GcOptions): Promise<void> => {
    const settings = {...controlOf(options), onWarning, maxSize, compact, aggressive: options.aggressive}
    const freed = await repository.collectGarbage(await removeExpired(repository, settings, done))
    done.freedBytes += freed
  }
  try {
    if (await mayFitOnceRegrouped(repository, options)) {
      await run({}).catch((error: unknown) => {
        if (!hasCode(toSfaError(error), 'no-space')) throw error
      })
    }
    await run(options)
    const {freedBytes, ...removed} = done
    return {...removed, freedBytes}
  } catch (cause) {
    const error = toSfaError(cause)
    error.details.removed = done.removed
    if (done.removedTasks) error.details.removedTasks = done.removedTasks
    if (error.code !== 'no-space') throw error
    const less = options.compact ? 'Run `sfa gc` without --compact, or free' : 'Free'
    const message = `The disk of ${repository.location} is too full for gc to finish: ${error.message}`
    const hint = `Nothing is damaged. ${less} a few megabytes there by other means, then try again.`
    throw new SfaError('no-space', message, {cause, details: error.details, hint})
  }
}

/** Whether the packs exceed `maxSize` where gc regroups. It then does so first, which may spare versions. */
async function mayFitOnceRegrouped(repository: Repository, {maxSize, aggressive}: GcOptions): Promise<boolean> {
  if (maxSize === undefined || !(aggressive || !repository.traits.hasMaps)) return false
  return (await repository.usage()).packBytes > maxSize
}

async function dryRun(repository: Repository, options: GcOptions): Promise<GcResult> {
  const {verdicts, tasks, results, lapsed} = await judgeAll(repository, options)
  const removals = verdicts.filter((verdict) => !verdict.keep).reverse()
  const kept = verdicts.filter((verdict) => verdict.keep).reverse()
  const others = [...results, ...lapsed, ...tasks.removals.flatMap(refsOfRemoval)]
  const dryRunWithout = new Set([...removals.map(keyOf), ...others.map(({key}) => key)])
  const removedTasks = removedTasksOf(tasks.removals)
  return {
    removed: removals.map(report),
    kept: kept.map(report),
    ...(removedTasks.length > 0 && {removedTasks}),
    ...(tasks.kept.length > 0 && {keptTasks: tasks.kept}),
    ...(results.length > 0 && {removedResults: results.length}),
    freedBytes: await repository.collectGarbage({...collectOptions(verdicts, options), dryRunWithout}),
  }
}

/**
 * Deletes the refs that are to go, and notes that in `done`. It returns only how to collect, so that the verdicts take no
 * memory while that runs.
 */
async function removeExpired(repository: Repository, options: GcOptions, done: GcResult): Promise<CollectOptions> {
  // These are written with their versions or before them, so they are read first.
  const hooks = await toArray(repository.listRefs(HOOKS))
  const notes = await listNotes(repository)
  const {verdicts, tasks, results, lapsed, held, now} = await judgeAll(repository, options)
  const removals = verdicts.filter((verdict) => !verdict.keep).reverse()
  const collecting = collectOptions(verdicts, options)
  const makingRoom = <T>(remove: () => Promise<T>): Promise<T> =>
    remove().catch(async (error: unknown) => {
      if (!hasCode(toSfaError(error), 'no-space')) throw error
      done.freedBytes += await repository.collectGarbage({...collecting, compact: false, aggressive: false})
      return remove()
    })

  // A version that changed while it was being judged stays, and so does whatever else is held.
  const spared = new Set(removals)
  for (const batch of batches(removals, REMOVALS_PER_COMMIT)) {
    for (const removal of await makingRoom(() => removeUnchanged(repository, batch, options))) {
      spared.delete(removal)
      done.removed.push(report(removal))
    }
  }
  for (const batch of batches(tasks.removals, TASKS_PER_COMMIT)) {
    for (const task of removedTasksOf(await makingRoom(() => removeTasks(repository, batch, options))))
      (done.removedTasks ??= []).push(task)
  }
  const staying = new Set(verdicts.filter(({keep}) => keep).map(({version}) => version.id))
  const spent = [...results, ...lapsed, ...hooks.filter((ref) => !staying.has(artifactOfHooks(ref)))]
  const fates = {
    staying: new Set([...staying, ...Array.from(spared, ({version}) => version.id), ...held]),
    removed: new Set(done.removed.map(({id}) => id)),
  }
  for (const batch of batches([...spent, ...spentNotes(notes, fates, now)], REMOVALS_PER_COMMIT))
    await makingRoom(() => removeUnchangedRefs(repository, batch, options))
  if (results.length > 0) done.removedResults = (done.removedResults ?? 0) + results.length
  return collecting
}

function collectOptions(verdicts: readonly Verdict[], options: GcOptions): CollectOptions {
  const {compact, aggressive, maxSize: maxBytes} = options
  return {...controlOf(options), compact, aggressive, maxBytes, newestFirst: likeliestPulled(verdicts)}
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

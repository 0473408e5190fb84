// Reads all that gc goes by, and decides which versions, tasks and shared results go. It changes nothing.
import {type ObjectId} from '../../format/id.js'
import type {LiveRef} from '../../format/storage/ref.js'
import {RESULTS} from '../../format/tasks/shared-result.js'
import {type Control, Meter} from '../../platform/control.js'
import {toArray} from '../../platform/pipeline.js'
import {nowIn} from '../../repository/clock.js'
import type {RepositoryReader} from '../../repository/repository.js'
import {expectsCheckpoint, stillAwaited} from '../names/awaiting-checkpoint.js'
import {EARLIER} from '../names/earlier-targets.js'
import {artifactsHeldBy, HISTORY, TASKS, WORKERS} from '../names/holds.js'
import {safeUntil} from '../names/life.js'
import {PINS} from '../names/pin-refs.js'
import {listVersions} from '../names/read-versions.js'
import {OWNED, type RefPrefix} from '../names/ref-kinds.js'
import {parseVersion, type Version} from '../names/version-ref.js'
import {chooseEvictions} from './eviction.js'
import {Expiry, summarise, type Summary, type Verdict} from './expiry.js'
import {keptResults} from './result-expiry.js'
import {isForTasks, readRules, warnUnmatched} from './rules.js'
import {judgeTasks, type KeptTask, refsOfRemoval, type TaskRemoval} from './task-expiry.js'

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
export async function judgeAll(
  repository: RepositoryReader,
  options: Control & {maxSize?: number; compact?: boolean},
): Promise<Judgement> {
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

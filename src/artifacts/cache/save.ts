import {hasCode, SfaError} from '../../base/error.js'
import type {LimitOptions} from '../../files/limits.js'
import type {Skipped} from '../../files/scan.js'
import type {ThreadOptions} from '../../files/threads/pool.js'
import {reportWithheld} from '../../format/objects/withheld-list.js'
import {controlOf} from '../../platform/control.js'
import type {Repository} from '../../repository/repository.js'
import {MAX_ATTEMPTS} from '../../repository/update-refs.js'
import {checkVersionOptions, type VersionOptions} from '../names/add-version.js'
import {extendLife} from '../names/life.js'
import {readHead} from '../names/read-versions.js'
import {requireName, resolveWhole} from '../names/resolve.js'
import {copyVersion} from '../transfer/copy.js'
import {allowingMissing, type MissingOptions} from '../write/given-paths.js'
import {pushInput, type PushResult} from '../write/push.js'
import {checkProvenance, NOTHING} from '../write/record.js'
import {cacheInput} from './input.js'
import {cacheKey, type KeyOptions, refuseExpandedGlob} from './key.js'
import {cachePaths, isVacant} from './paths.js'
import {CacheScope} from './scope.js'
import {sharedOptionsOf} from './shared-options.js'

const DEFAULT_TTL = 7 * 24 * 3_600_000

export interface SaveCacheOptions extends KeyOptions, MissingOptions, LimitOptions, ThreadOptions {
  /** Keep the cache here, as well as in the store. */
  remote?: Repository
  /** Milliseconds until gc may remove it. Default: 7 days. */
  ttl?: number
  /** Also store `.git` and credential files. */
  all?: boolean
  /** @internal Store only these absolute paths, which lie within the cache's own. */
  only?: readonly string[]
}

export interface SavedCache {
  /** With the hash of `hashFile`. */
  key: string
  /** False if the cache was there already, another job saved it first, or there was nothing to save. */
  saved: boolean
  /** Of the artifact that has the cache now. */
  id: string | null
  skipped: Skipped[]
}

/** Stores paths under a key, unless this job could restore that already. One that is there gets the life that is asked for. */
export async function saveCache(
  store: Repository,
  given: string,
  paths: readonly string[],
  options: SaveCacheOptions = {},
): Promise<SavedCache> {
  const {cwd = '.', ttl = DEFAULT_TTL, all} = options
  const [scope, located] = [new CacheScope(cwd), cachePaths(cwd, paths)]
  if (located.length === 0) throw new SfaError('usage', 'A cache needs at least one path')
  const key = await cacheKey(store, given, options)
  const wanted = located.map(({label}) => label)
  const vacant = located.filter(isVacant).map(({label}) => label)
  refuseExpandedGlob(located, options)
  const [name, labels] = [requireName(scope.nameOf(key)), scope.labelsFor(wanted, vacant)]
  checkProvenance({labels})
  checkVersionOptions({ttl})
  const home = options.remote?.withSignal(options.signal) ?? store

  const findExisting = async (): Promise<string | undefined> => {
    for (const {version, vacant: lacking} of await scope.find(home, {key}, wanted)) {
      const lacksPath = lacking.some((path) => wanted.includes(path) && !vacant.includes(path))
      if (lacksPath || (all && reportWithheld(version.record).withheld)) continue
      if (await home.hasKnownDamage(version.ref, controlOf(options))) continue
      // Whoever may only read it leaves its life as it is.
      const keeping = extendLife(home, version.id, ttl, options)
      if (await keeping.catch((error: unknown) => hasCode(error, 'unauthorized') || Promise.reject(error as Error)))
        return version.id
    }
    return undefined
  }
  const result = await allowingMissing(options, async (missing): Promise<SavedCache> => {
    const settings = {...sharedOptionsOf(options), name, labels, ttl, all}
    const push = (condition: VersionOptions): Promise<PushResult> =>
      pushInput(store, cacheInput(cwd, located, missing, options.only), [NOTHING], {...settings, ...condition}, {})
    let local: PushResult | undefined
    const add = async (condition: VersionOptions): Promise<PushResult> => {
      if (home === store) return push(condition)
      local ??= await push({})
      return {
        ...local,
        ...(await copyVersion(store, await resolveWhole(store, local.id), home, controlOf(options), {
          ttl,
          ...condition,
        })),
      }
    }
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      // The version is added only if none has come since the search, so of jobs that race, one saves.
      const {latest} = await readHead(home, name)
      const existing = await findExisting()
      if (existing !== undefined) return {key, saved: false, id: existing, skipped: []}
      const added = await add(latest ? {ifMatch: latest.id} : {ifNew: true}).catch((error: unknown) => {
        if (!hasCode(error, 'conflict')) throw error
      })
      if (added) return {key, saved: true, id: added.id, skipped: added.skipped}
    }
    throw new SfaError('conflict', `Other jobs saved ${name} first, ${MAX_ATTEMPTS} times in a row`)
  })
  return 'key' in result ? result : {key, saved: false, id: null, skipped: []}
}

import {hasCode, SfaError, toSfaError} from '../../base/error.js'
import type {LimitOptions} from '../../files/limits.js'
import type {ThreadOptions} from '../../files/threads/pool.js'
import {reportWithheld, type Withheld} from '../../format/objects/withheld-list.js'
import {toRaw} from '../../platform/paths.js'
import {allOrFirstError} from '../../platform/pipeline.js'
import type {Repository} from '../../repository/repository.js'
import {labelOf} from '../names/version-ref.js'
import {checkSigned} from '../notes/require-signed.js'
import {type Opened, openVersion} from '../read/listing.js'
import {pullOpened, type PullOptions} from '../read/pull.js'
import {cacheKey, type KeyOptions, refuseExpandedGlob} from './key.js'
import {type CachePath, cachePaths, isFollowed, isInside, OUTSIDE, placeOf} from './paths.js'
import {type Cache, CacheScope} from './scope.js'
import {sharedOptionsOf} from './shared-options.js'

export interface RestoreCacheOptions extends KeyOptions, LimitOptions, ThreadOptions, Pick<PullOptions, 'overwrite'> {
  /** @internal As for a pull. */
  sparesDirectories?: boolean
  /** If the key has no cache: the newest of the first of these prefixes that has one. */
  fallback?: readonly string[]
  /** Take only a cache that has these. A path outside the working directory is restored only if it is here. */
  paths?: readonly string[]
  /** Say what would be restored, and write nothing. */
  lookupOnly?: boolean
  /** @internal */
  storePath?: string
}

export interface RestoredCache {
  /** A cache that lacks `withheld` files is never `exact`, since whatever filled it has to run again. */
  hit: 'exact' | 'fallback' | 'miss'
  /** The key of what was restored. Null on a miss. */
  key: string | null
  /** The key that was asked for, with the hash of `hashFile`. */
  primaryKey: string
  id: string | null
  withheld?: Withheld
}

/** Restores the best cache that this job may use, with its times. One that is damaged, or goes meanwhile, is passed over. */
export async function restoreCache(
  repository: Repository,
  given: string,
  options: RestoreCacheOptions = {},
): Promise<RestoredCache> {
  const {cwd = '.', fallback = [], onWarning} = options
  if (fallback.includes('')) throw new SfaError('usage', '--fallback is empty, and would match every key')
  const [scope, paths] = [new CacheScope(cwd), cachePaths(cwd, options.paths ?? [])]
  refuseExpandedGlob(paths, options)
  const primaryKey = await cacheKey(repository, given, options)
  const tried = new Set<string>()
  const find = (sought: Parameters<CacheScope['find']>[1]): Promise<Cache[]> =>
    scope.find(
      repository,
      sought,
      paths.map(({label}) => label),
    )
  const searches = [
    () => find({key: primaryKey}),
    async () => (await allOrFirstError(fallback.map((prefix) => find({prefix})))).flat(),
  ]
  for (const search of searches) {
    for (const cache of await search()) {
      const {key, version} = cache
      if (tried.has(version.id)) continue
      tried.add(version.id)
      try {
        await restore(repository, cache, paths, options)
      } catch (error) {
        if (!hasCode(error, 'corrupt', 'not-found')) throw error
        await repository.flagForRecheck()
        onWarning?.(`${labelOf(version)} cannot be restored: ${toSfaError(error).message}`)
        continue
      }
      const {withheld} = reportWithheld(version.record)
      return {
        hit: key === primaryKey && !withheld ? 'exact' : 'fallback',
        key,
        primaryKey,
        id: version.id,
        ...(withheld && {withheld}),
      }
    }
  }
  return {hit: 'miss', key: null, primaryKey, id: null}
}

async function restore(
  repository: Repository,
  {version, paths}: Cache,
  named: readonly CachePath[],
  options: RestoreCacheOptions,
): Promise<void> {
  await checkSigned(repository, version, undefined, {})
  if (options.lookupOnly) return
  // The repository never decides where to write outside the working directory.
  const unnamed = paths.filter((path) => !isInside(path) && !named.some(({label}) => label === path))
  if (unnamed.length > 0) {
    throw new SfaError('usage', `${labelOf(version)} has ${unnamed.join(' and ')}, outside the working directory`, {
      details: {paths: unnamed},
      hint: 'Nothing was written. Name each such path after the key.',
    })
  }
  const whole = await openVersion(repository, version)
  const {cwd = '.'} = options
  const parts: Array<[Opened, string]> = paths.some(isInside) ? [[whole, cwd]] : []
  const without = [OUTSIDE]
  for (const {label, absolute} of named.filter((each) => isFollowed(cwd, each))) {
    // A path that was missing or empty at the save is not in the artifact.
    const part = await openVersion(repository, version, toRaw(placeOf(label)), whole.objects).catch(
      (error: unknown) => {
        if (!hasCode(error, 'not-found') || (error as SfaError).details.path === undefined) throw error
      },
    )
    if (!part || part.node.type === 'symlink') continue
    parts.push([part, absolute])
    without.push(part.path)
  }
  const {overwrite, sparesDirectories, storePath} = options
  const settings = {...sharedOptionsOf(options), overwrite, sparesDirectories, storePath, mtimes: true}
  // A refusal comes before the first part is written.
  for (const dryRun of parts.length > 1 ? [true, false] : [false])
    for (const [part, destination] of parts)
      await pullOpened(repository, part, destination, {
        ...settings,
        dryRun,
        without: part === whole ? without : undefined,
      })
}

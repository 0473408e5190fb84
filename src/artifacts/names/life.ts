// A version's life is how long gc keeps it. Whoever is told that a version is there gets the life that they asked for.
import {formatDuration} from '../../base/units.js'
import type {ObjectId} from '../../format/id.js'
import type {Control} from '../../platform/control.js'
import {nowIn, TOLERANCE_MS} from '../../repository/clock.js'
import type {RefReader, Repository} from '../../repository/repository.js'
import {updateRefs} from '../../repository/update-refs.js'
import {changeVersion} from './change-versions.js'
import {readById} from './read-versions.js'
import type {VersionValue} from './version-ref.js'

export type Life = Pick<VersionValue, 'expiresAt' | 'keptUntil'>

/** The time before which neither its ttl nor a retention rule removes a version. */
export const safeUntil = ({expiresAt, keptUntil}: Life): number => Date.parse(expiresAt ?? keptUntil ?? '') || 0

export const lastsAsLong = (life: Life, other: Life): boolean =>
  safeUntil(life) >= safeUntil(other) && (life.expiresAt === null || other.expiresAt !== null)

/** `ttl`, or the longest that the repository lets this client give, if that is shorter. */
export async function allowedTtl(repository: RefReader, ttl: number | undefined): Promise<number | undefined> {
  const most = await repository.maxTtl?.()
  return most === undefined ? ttl : Math.min(ttl ?? most, most)
}

/** Says so if a version got less than the `ttl` that was asked for. */
export async function warnOfShorterLife(
  repository: RefReader,
  ttl: number | undefined,
  {onWarning}: Control,
): Promise<void> {
  const most = ttl === undefined ? undefined : await repository.maxTtl?.()
  if (most !== undefined && most < ttl!)
    onWarning?.(`This token keeps nothing for more than ${formatDuration(most)}, so that is the version's ttl.`)
}

/** The life that covers both `life` and `ttl` from `now`, or undefined if `life` does. No ttl means for ever. */
export function longerLife(life: Life, ttl: number | undefined, now: number): Life | undefined {
  if (ttl === undefined) return life.expiresAt === null ? undefined : {expiresAt: null, keptUntil: life.expiresAt}
  // A ttl that is carried between two clocks ends a moment later each time, which must not make a repeated copy write.
  if (ttl === 0 || safeUntil(life) >= now + ttl - Math.min(TOLERANCE_MS, ttl / 100)) return undefined
  const end = new Date(now + ttl).toISOString()
  return life.expiresAt === null ? {expiresAt: null, keptUntil: end} : {expiresAt: end}
}

/**
 * Makes an artifact's version last at least `ttl` from now, or without one for ever, even if it has expired. A gc that
 * has already chosen it then passes it over. Returns false if the repository no longer has it.
 */
export function extendLife(
  repository: Repository,
  id: ObjectId,
  ttl: number | undefined,
  control: Control = {},
): Promise<boolean> {
  return updateRefs(repository, control, async () => {
    const version = await readById(repository, id)
    if (!version) return {changes: [], result: false}
    const life = longerLife(version, await allowedTtl(repository, ttl), await nowIn(repository))
    return {changes: life ? [changeVersion(version, life)] : [], bases: [version.ref], result: true}
  })
}

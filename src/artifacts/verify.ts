import {Limits} from '../files/limits.js'
import {toText} from '../repository/paths.js'
import {hasCode, toSfaError} from '../format/error.js'
import type {Link, ObjectId} from '../format/id.js'
import {type Control, Meter} from '../repository/control.js'
import {checkObjects} from '../repository/read-objects.js'
import type {Fault, Objects, Repository} from '../repository/repository.js'
import {identify, type VersionId} from './describe.js'
import {contentsOf, linkTargets, listEntries, openVersion} from './listing.js'
import {PINS} from './pins.js'
import {parseWholeRef, resolve} from './resolve.js'
import {listVersions, parseVersion, rootOf, type Version} from './versions.js'

/** What was stored under raised limits must still verify. */
const UNLIMITED = Number.MAX_SAFE_INTEGER
const LIMITS = {maxEntries: UNLIMITED, maxDepth: 2048, maxPathBytes: UNLIMITED, maxFileBytes: UNLIMITED}

export interface VerifyOptions extends Control {
  /** Check this artifact alone. */
  ref?: string
}

export interface DamagedArtifact extends VersionId {
  /** The files that cannot be restored. Empty if the damage is to the artifact's structure. */
  files: string[]
  message: string
}

export interface VerifyResult {
  ok: boolean
  /** How many artifacts were checked. */
  checked: number
  damaged: DamagedArtifact[]
  /** The repository's own files that are damaged, whether or not an artifact needs them. Not sought with `ref`. */
  faults: Fault[]
}

export async function verify(repository: Repository, options: VerifyOptions = {}): Promise<VerifyResult> {
  const {ref} = options
  const faults = ref === undefined ? await repository.inspect(options) : []
  const versions =
    ref === undefined
      ? await everyArtifact(repository).catch((error: unknown) => unlessReported(error, faults))
      : [await resolve(repository, parseWholeRef(ref))]
  const checker = new Checker(repository, new Meter(options, 'verifying', 'bytes'))
  const damaged: DamagedArtifact[] = []
  for (const version of versions) {
    const damage = await checker.check(version)
    // One that was removed and collected meanwhile is gone, not damaged.
    if (damage && (await repository.readRef(version.ref.key))?.content) damaged.push({...identify(version), ...damage})
  }
  return {ok: damaged.length + faults.length === 0, checked: versions.length, damaged, faults}
}

/** A damaged ref keeps the others from being listed. That is among the faults already. */
function unlessReported(error: unknown, faults: readonly Fault[]): Version[] {
  if (!hasCode(error, 'corrupt') || !faults.some(({message}) => message === (error as Error).message)) throw error
  return []
}

async function everyArtifact(repository: Repository): Promise<Version[]> {
  const versions = new Map<ObjectId, Version>()
  for await (const version of listVersions(repository)) versions.set(version.id, version)
  for await (const ref of repository.listRefs(PINS)) {
    const version = parseVersion(ref)
    if (!versions.has(version.id)) versions.set(version.id, version)
  }
  return [...versions.values()]
}

const isDamage = (error: unknown): boolean => hasCode(toSfaError(error), 'corrupt', 'io', 'unsafe-path')

class Checker {
  /** Whether each object checked so far is whole, so that shared content is read once. */
  readonly #whole = new Map<ObjectId, boolean>()
  readonly #repository: Repository
  readonly #meter: Meter

  constructor(repository: Repository, meter: Meter) {
    this.#repository = repository
    this.#meter = meter
  }

  async check(version: Version): Promise<Pick<DamagedArtifact, 'files' | 'message'> | undefined> {
    try {
      const opened = await openVersion(this.#repository, version)
      const listing = contentsOf(opened, await listEntries(opened, new Limits(LIMITS)))
      const leaves = listing.filter(({type}) => type !== 'directory')
      const unknown = new Map(leaves.filter(({id}) => !this.#whole.has(id)).map((leaf) => [leaf.id, leaf]))
      await this.#sift(opened.objects, [...unknown.values()])
      const files = leaves.filter(({id}) => !this.#whole.get(id)).map(({path}) => toText(path))
      if (files.length > 0) return {files, message: `${files.length} of ${leaves.length} files cannot be restored`}
      await linkTargets(opened.objects, leaves)
      await checkObjects(opened.objects, [rootOf(version.record)], this.#meter)
      return undefined
    } catch (error) {
      if (!isDamage(error)) throw error
      return {files: [], message: toSfaError(error).message}
    }
  }

  /** Checks objects together, and halves a group that fails until the damaged ones stand alone. */
  async #sift(objects: Objects, links: readonly Link[]): Promise<void> {
    try {
      await checkObjects(objects, links, this.#meter)
      for (const {id} of links) this.#whole.set(id, true)
    } catch (error) {
      if (!isDamage(error)) throw error
      if (links.length === 1) {
        this.#whole.set(links[0]!.id, false)
        return
      }
      await this.#sift(objects, links.slice(0, links.length >> 1))
      await this.#sift(objects, links.slice(links.length >> 1))
    }
  }
}

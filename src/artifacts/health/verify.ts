import {hasCode, SfaError, toSfaError} from '../../base/error.js'
import type {Link, ObjectId} from '../../format/id.js'
import {decodeTree} from '../../format/objects/tree.js'
import {decodeEnvelope} from '../../format/signing/envelope.js'
import {isLive, type LiveRef} from '../../format/storage/ref.js'
import {decodeCheckpoint} from '../../format/tasks/checkpoint.js'
import {RESULTS, tryDecodeShared} from '../../format/tasks/shared-result.js'
import {IdSet} from '../../objects/id-set.js'
import {avoidsPacks} from '../../objects/known-damage.js'
import {readObject, verifyObjects} from '../../objects/read-objects.js'
import {type Control, Meter} from '../../platform/control.js'
import {toText} from '../../platform/paths.js'
import {batches} from '../../platform/pipeline.js'
import {requireExisting} from '../../repository/existing.js'
import {hasMoved} from '../../repository/moved.js'
import type {Objects} from '../../repository/objects.js'
import type {Fault, Repository, RepositoryReader} from '../../repository/repository.js'
import {NATIVE} from '../../signing/primitives.js'
import {HISTORY, taskOfKey} from '../names/holds.js'
import {kindOf, prefixesWhere} from '../names/ref-kinds.js'
import {parseWholeRef, resolve} from '../names/resolve.js'
import {LATE, VERSIONS} from '../names/version-keys.js'
import {identify, parseVersion, rootOf, type Version, type VersionId} from '../names/version-ref.js'
import {asksForSignature, type Attested, attestedBy, checkSigned, type SignedOptions} from '../notes/require-signed.js'
import {contentsOf, linkTargets, listStored, openVersion} from '../read/listing.js'

/** How many files of an artifact are verified together. */
const BATCH = 8192

export interface VerifyOptions extends Control, SignedOptions {
  /** Check this artifact alone. */
  ref?: string
}

interface DamagedArtifact extends VersionId {
  /** The files that cannot be restored. Empty if the damage is to the artifact's structure. */
  files: string[]
  message: string
}

export interface VerifyResult extends Attested {
  ok: boolean
  /** How many artifacts were checked. */
  checked: number
  damaged: DamagedArtifact[]
  /** The repository's own files that are damaged, whether or not an artifact needs them, and damaged tasks and shared results. Not sought with `ref`. */
  faults: Fault[]
}

/** Verifies the repository's own files, every artifact, and every task and shared result. */
export async function verify(repository: Repository, options: VerifyOptions = {}): Promise<VerifyResult> {
  await requireExisting(repository)
  const result = await verifyContents(repository, options)
  if (result.damaged.length > 0 && result.faults.length === 0) await repository.flagForRecheck()
  return result
}

/** The part of `verify` that only reads, and so serves for a bundle too. */
export async function verifyContents(
  repository: RepositoryReader & Pick<Repository, keyof Repository & 'checkFiles'>,
  options: VerifyOptions,
): Promise<VerifyResult> {
  const {ref} = options
  if (ref === undefined && asksForSignature(options))
    throw new SfaError('usage', 'A signature is checked for one artifact, so this needs a REF')
  const faults = ref === undefined ? await repository.checkFiles(options) : []
  const parsed = ref === undefined ? undefined : parseWholeRef(ref)
  const only = parsed && (await resolve(repository, parsed))
  const attested = attestedBy(parsed && (await checkSigned(repository, only!, parsed, options)))
  const meter = new Meter(options, 'verifying', 'bytes')
  const verifier = new ArtifactVerifier(repository, meter)
  // On a remote, one version may have a damaged copy of an object, and another an intact one.
  const isFaulty = (pack: string): boolean => faults.some(({file}) => file.endsWith(`/${pack}`))
  const sharesFindings = async ({ref}: Version): Promise<boolean> =>
    !repository.traits.hasMaps || faults.length === 0 || avoidsPacks(repository, ref, isFaulty)
  const damaged: DamagedArtifact[] = []
  // What was removed or moved, and then collected, is gone and not damaged.
  const isUnmoved = async (read: LiveRef): Promise<boolean> => !hasMoved(read, await repository.readRef(read.key))
  const checked = new IdSet()
  for await (const version of only ? [only] : everyVersion(repository, faults)) {
    checked.add(version.id)
    const damage = await ((await sharesFindings(version)) ? verifier : new ArtifactVerifier(repository, meter)).check(
      version,
    )
    if (damage && (await isUnmoved(version.ref))) damaged.push({...identify(version), ...damage})
  }
  for (const prefix of ref === undefined ? prefixesWhere(({holds}) => holds === 'chain' || holds === 'result') : []) {
    for await (const each of intactRefs(repository, prefix, faults)) {
      const isForged = prefix === RESULTS && tryDecodeShared(each, NATIVE) === 'corrupt'
      const message = isForged ? 'The shared result is not what its key signed' : await verifier.checkRoots(each)
      if (message !== undefined && (await isUnmoved(each))) faults.push({file: each.key, message})
    }
  }
  return {ok: damaged.length + faults.length === 0, checked: checked.size, damaged, faults, ...attested}
}

/** The refs that can be read. A damaged ref ends a listing with an error, which is ignored if it is among `faults`. */
async function* intactRefs(
  repository: RepositoryReader,
  prefix: string,
  faults: readonly Fault[],
): AsyncGenerator<LiveRef> {
  try {
    yield* repository.listRefs(prefix)
  } catch (error) {
    if (!hasCode(error, 'corrupt') || !faults.some(({message}) => message === (error as Error).message)) throw error
  }
}

/** Every version, even of an artifact that has several, and then whatever only a pin keeps. */
async function* everyVersion(repository: RepositoryReader, faults: readonly Fault[]): AsyncGenerator<Version> {
  const seen = new IdSet()
  for (const prefix of prefixesWhere(({holds}) => holds === 'artifact')) {
    for await (const ref of intactRefs(repository, prefix, faults)) {
      const version = parseVersion(ref)
      if (seen.add(version.id) || prefix === VERSIONS || prefix === LATE) yield version
    }
  }
}

const preventsRestore = (error: unknown): boolean => hasCode(toSfaError(error), 'corrupt', 'io', 'unsafe-path')

/** A checkpoint's parent. Null also if it cannot be decoded, which the task's readers will report. */
function parentIn(envelope: Uint8Array): ObjectId | null {
  try {
    return decodeCheckpoint(decodeEnvelope(envelope).payload).parent
  } catch {
    return null
  }
}

/** Verifies one ref after another, and remembers the objects that it has seen. */
class ArtifactVerifier {
  /** The files' objects that were checked so far, so that shared content is read once, and the damaged among them. */
  readonly #checked = new IdSet()
  readonly #damaged = new IdSet()
  readonly #repository: RepositoryReader
  readonly #meter: Meter

  constructor(repository: RepositoryReader, meter: Meter) {
    this.#repository = repository
    this.#meter = meter
  }

  async check(version: Version): Promise<Pick<DamagedArtifact, 'files' | 'message'> | undefined> {
    try {
      const opened = await openVersion(this.#repository, version)
      const listing = contentsOf(opened, await listStored(opened, {compact: version.record.files > BATCH}))
      const leaves = listing.filter(({type}) => type !== 'directory')
      for (const batch of batches(leaves, BATCH)) {
        const sizes = new Map(batch.map(({id, size}) => [id, size]))
        const links = Array.from(sizes, ([id, size]) => ({id, size}))
        await this.#verifyByHalves(
          opened.objects,
          links.filter(({id}) => !this.#checked.has(id)),
        )
      }
      const files = leaves.filter(({id}) => this.#damaged.has(id)).map(({path}) => toText(path))
      if (files.length > 0) return {files, message: `${files.length} of ${leaves.length} files cannot be restored`}
      await linkTargets(opened.objects, leaves)
      await verifyObjects(opened.objects, [rootOf(version.record)], this.#meter)
      return undefined
    } catch (error) {
      if (!preventsRestore(error) && !hasCode(error, 'not-found')) throw error
      return {files: [], message: toSfaError(error).message}
    }
  }

  /** Checks a shared result's files, or a task's checkpoints, records and results. Its artifacts are versions, and checked as such. */
  async checkRoots(ref: LiveRef): Promise<string | undefined> {
    try {
      const objects = await this.#repository.objects([ref])
      const roots = ref.content.roots.filter(({kind}) => kind !== 'artifact')
      const links: Link[] = [...roots]
      for (const tree of roots.filter(({kind}) => kind === 'tree'))
        links.push(...decodeTree(await readObject(objects, tree)))
      await verifyObjects(objects, links, this.#meter)
      const isChain = kindOf(ref.key)?.holds === 'chain' && roots[0]?.kind === 'blob'
      if (!isChain || (await this.#hasEarlier(ref.key, await readObject(objects, roots[0]!)))) return undefined
      return 'The segment with the checkpoints before these is missing'
    } catch (error) {
      if (!preventsRestore(error) && !hasCode(error, 'not-found')) throw error
      return toSfaError(error).message
    }
  }

  /** Checkpoints that start after revision 1 need a segment that ends at the parent of one of them. */
  async #hasEarlier(key: string, chain: Uint8Array): Promise<boolean> {
    const task = taskOfKey(key)
    for (const line of Buffer.from(chain).toString('latin1').split('\n').slice(0, -1)) {
      const parent = parentIn(Buffer.from(line, 'latin1'))
      if (!parent || isLive(await this.#repository.readRef(`${HISTORY}${task}@${parent}`))) return true
    }
    return false
  }

  /** Checks objects together, and halves a group that fails until the damaged ones stand alone. */
  async #verifyByHalves(objects: Objects, links: readonly Link[]): Promise<void> {
    try {
      await verifyObjects(objects, links, this.#meter)
    } catch (error) {
      if (!preventsRestore(error)) throw error
      if (links.length > 1) {
        await this.#verifyByHalves(objects, links.slice(0, links.length >> 1))
        return this.#verifyByHalves(objects, links.slice(links.length >> 1))
      }
      this.#damaged.add(links[0]!.id)
    }
    for (const {id} of links) this.#checked.add(id)
  }
}

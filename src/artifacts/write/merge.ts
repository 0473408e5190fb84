import {SfaError} from '../../base/error.js'
import {Glob, literalGlob} from '../../base/glob.js'
import {requireCount} from '../../base/units.js'
import type {Entry} from '../../files/entry.js'
import {type LimitOptions, Limits} from '../../files/limits.js'
import {excludedOf, type Withheld, withheldOf} from '../../format/objects/withheld-list.js'
import {type Control, controlOf} from '../../platform/control.js'
import {lastSegment, toRaw, toText} from '../../platform/paths.js'
import {mapAhead, toArray} from '../../platform/pipeline.js'
import {nowIn} from '../../repository/clock.js'
import type {Repository, RepositoryReader} from '../../repository/repository.js'
import {restarting, updateRefs} from '../../repository/update-refs.js'
import {findSigner} from '../../signing/keys.js'
import {checkConditions, checkVersionOptions, type VersionOptions} from '../names/add-version.js'
import {type Added, describeAdded} from '../names/describe.js'
import {warnOfShorterLife} from '../names/life.js'
import {listVersions, newestFirst} from '../names/read-versions.js'
import {isGlob, type ParsedRef, parseWholeRef, requireName, resolve} from '../names/resolve.js'
import {identify, labelOf, type Version, type VersionId} from '../names/version-ref.js'
import {attest, attestingKey, noCommitWarning, type Signing} from '../notes/attest.js'
import {planAttested} from '../notes/plan-attested.js'
import {
  asksForSignature,
  checkSigned,
  judgeAll,
  refuseUnsignedPin,
  type SignedOptions,
} from '../notes/require-signed.js'
import {contentsOf, listEntries, openVersion} from '../read/listing.js'
import {mergeListings, nest, type Part} from './merge-listings.js'
import {checkProvenance, type Provenance, provenanceOf, writeRecord} from './record.js'

/** Keeps the attestation of a merge small. */
const MAX_LISTED_PARTS = 256
const READS_AHEAD = 8

export interface MergeOptions
  extends
    Control,
    LimitOptions,
    Provenance,
    Omit<SignedOptions, 'expectName'>,
    Pick<VersionOptions, 'ttl' | 'pin' | 'force' | 'keepPrevious' | 'ifMatch'> {
  /** The name that the result is a version of. */
  name: string
  /** Fail with `conflict` unless there are exactly this many sources. */
  expect?: number
  /** Put each source in a directory called after the last segment of its name. */
  subdirs?: boolean
  /** Attest the result. That is also done if the parts must be signed, and there is a signing key. */
  sign?: boolean
}

export interface MergeResult extends Added {
  sources: VersionId[]
}

/** Joins the listings of several artifacts into a new one. No file content is read or written. */
export async function merge(
  repository: Repository,
  refs: readonly string[],
  options: MergeOptions,
): Promise<MergeResult> {
  const isChecked = asksForSignature(options)
  const signer = options.sign || (isChecked && (await findSigner())) ? await attestingKey() : undefined
  const result = await mergeAs(repository, refs, options, async (sources) => {
    const commit = await checkSources(repository, sources, options, signer !== undefined)
    if (!signer) refuseUnsignedPin(options.pin)
    const parts = [...new Set(sources.map(({version}) => version.id))].slice(0, MAX_LISTED_PARTS)
    return signer && {signer, build: {kind: 'merge', commit, parts}}
  })
  if (isChecked && !signer) options.onWarning?.(`${result.name} is not signed, since there is no signing key.`)
  return result
}

/** A version, and the REF that selected it unless a glob did. */
interface Source {
  version: Version
  ref?: ParsedRef
}

/** Checks the sources that must be signed. With `seeksCommit`, returns a commit that trusted keys attest for them all. */
async function checkSources(
  repository: RepositoryReader,
  sources: readonly Source[],
  options: MergeOptions,
  seeksCommit: boolean,
): Promise<string | undefined> {
  const commitsOf = async ({version, ref}: Source): Promise<string[]> => {
    const judged =
      (await checkSigned(repository, version, ref, options)) ??
      (seeksCommit ? await judgeAll(repository, version, {}) : [])
    return judged.flatMap((each) => (each.refusal ? [] : (each.attestation.commit ?? [])))
  }
  const [first = [], ...others] = await toArray(mapAhead(sources, READS_AHEAD, commitsOf))
  const commit = first.find((each) => others.every((commits) => commits.includes(each)))
  if (seeksCommit && commit === undefined)
    options.onWarning?.(noCommitWarning('trusted keys do not attest the same one for all parts'))
  return commit
}

/** As `merge`. `vouch` checks the sources, and says how the result is to be attested. */
export async function mergeAs(
  repository: Repository,
  refs: readonly string[],
  options: MergeOptions,
  vouch: (sources: readonly Source[]) => Promise<Signing | undefined>,
): Promise<MergeResult> {
  const name = requireName(options.name)
  const limits = new Limits(options)
  requireCount('--expect', options.expect, 1)
  checkProvenance(options)
  checkVersionOptions(options)
  await checkConditions(repository, name, options)

  return restarting(async () => {
    const selected = await findSources(repository, refs, options)
    const [sources, signing] = [versionsOf(selected), await vouch(selected)]
    const fields = {...provenanceOf(options), ...selectionOf(sources, options), name, onWarning: options.onWarning}
    checkProvenance(fields)
    const parts: Part[] = []
    for (const source of sources) parts.push(await partOf(repository, source, limits, options))
    const entries = mergeListings(parts)
    limits.checkEntries(entries.length - 1)
    for (const {path} of entries) limits.checkPath(path, path.split('/').length)

    const transaction = await repository.begin({...controlOf(options), bases: sources.map(({ref}) => ref)})
    try {
      const withheld = withheldFrom(sources, entries, options)
      const record = await writeRecord(transaction, entries, {...fields, withheld}, await nowIn(repository))
      const attestation = signing && attest(signing, record, entries)
      const plan = (): ReturnType<typeof planAttested> => planAttested(repository, record, options, attestation)
      const added = await updateRefs(repository, options, plan, transaction)
      await warnOfShorterLife(repository, options.ttl, options)
      return {...describeAdded(added), sources: sources.map(identify)}
    } finally {
      await transaction.close()
    }
  })
}

const versionsOf = (sources: readonly Source[]): Version[] => [
  ...new Map(sources.map(({version}) => [version.id, version])).values(),
]

async function findSources(
  repository: RepositoryReader,
  refs: readonly string[],
  {name, expect}: MergeOptions,
): Promise<Source[]> {
  const found: Source[] = []
  const unmatched: string[] = []
  for (const text of refs) {
    const ref = isGlob(text) ? undefined : parseWholeRef(text)
    const versions = ref ? [await resolve(repository, ref)] : await latestMatching(repository, new Glob(text), name)
    if (versions.length === 0) unmatched.push(text)
    for (const version of versions) found.push({version, ref})
  }
  const sources = versionsOf(found)
  if (expect !== undefined && sources.length !== expect) {
    const labels = sources.map(labelOf).join(', ') || 'none'
    throw new SfaError('conflict', `Expected ${expect} artifacts to merge, and found ${sources.length}: ${labels}`, {
      details: {expected: expect, sources: sources.map(identify)},
    })
  }
  if (unmatched.length > 0)
    throw new SfaError('nothing-matched', `No name in ${repository.location} matches ${unmatched.join(' or ')}`)
  if (sources.length === 0) throw new SfaError('usage', 'There is nothing to merge')
  return found
}

async function latestMatching(repository: RepositoryReader, glob: Glob, except: string): Promise<Version[]> {
  const latest = new Map<string, Version>()
  for await (const version of listVersions(repository, glob.prefix)) {
    const {name} = version.record
    const best = latest.get(name)
    if (name !== except && glob.matches(name) && (!best || newestFirst(version, best) < 0)) latest.set(name, version)
  }
  return [...latest.values()]
}

async function partOf(repository: Repository, source: Version, limits: Limits, {subdirs}: MergeOptions): Promise<Part> {
  const opened = await openVersion(repository, source)
  const listing = await listEntries(opened, limits)
  const directory = subdirs ? toRaw(lastSegment(source.record.name)) : ''
  return {label: labelOf(source), entries: nest(directory, contentsOf(opened, listing), listing[0]!.mtime)}
}

/** What the sources' pushes left out, so that `pull --exact` spares it in the result too. */
function selectionOf(sources: readonly Version[], {subdirs}: MergeOptions): {include: string[]; exclude: string[]} {
  const gather = (globsOf: (source: Version) => string[]): string[] => {
    const placed = (source: Version): string[] => {
      const directory = subdirs ? `${literalGlob(lastSegment(source.record.name))}/` : ''
      return globsOf(source).map((glob) => directory + glob.replace(/^(\.\/+)+/, ''))
    }
    return [...new Set(sources.flatMap(placed))]
  }
  const selective = sources.some(({record}) => record.include)
  return {
    include: selective ? gather(({record}) => record.include ?? ['**']) : [],
    exclude: gather(({record}) => excludedOf(record)),
  }
}

/** What was withheld from the sources, less what another source has supplied. */
function withheldFrom(sources: readonly Version[], entries: readonly Entry[], {subdirs}: MergeOptions): Withheld {
  const paths = new Set<string>()
  let unlisted = 0
  for (const {record} of sources) {
    const withheld = withheldOf(record)
    for (const path of withheld.paths) paths.add(subdirs ? `${lastSegment(record.name)}/${path}` : path)
    unlisted += withheld.unlisted
  }
  if (paths.size > 0) for (const {path} of entries) paths.delete(toText(path))
  return {paths: [...paths], unlisted}
}

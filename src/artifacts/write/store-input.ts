import {hasCode, type SfaError} from '../../base/error.js'
import {PrivatePaths} from '../../files/credentials/private-paths.js'
import {type BudgetOptions, type LimitOptions, Limits} from '../../files/limits.js'
import type {Skipped} from '../../files/scan.js'
import {type ThreadOptions, ThreadPool} from '../../files/threads/pool.js'
import {type ObjectId} from '../../format/id.js'
import {DryRunSink} from '../../objects/dry-run-sink.js'
import {controlOf} from '../../platform/control.js'
import {lastSegment, toText} from '../../platform/paths.js'
import {nowIn} from '../../repository/clock.js'
import type {Repository} from '../../repository/repository.js'
import {mustRestart, restarting, updateRefs} from '../../repository/update-refs.js'
import {readBack} from '../health/read-back.js'
import {type AddedVersion, checkConditions, type VersionRequest} from '../names/add-version.js'
import {basesFor} from '../names/bases.js'
import {warnOfShorterLife} from '../names/life.js'
import {listVersions} from '../names/read-versions.js'
import {requireIntact, storeRecord, unlessRemoved} from '../names/require-intact.js'
import {rootOf} from '../names/version-ref.js'
import {attest, type Signing} from '../notes/attest.js'
import {planAttested} from '../notes/plan-attested.js'
import {type Input, type ReadOptions} from './push-input.js'
import {type RecordFields, withheldAmong, writeRecord} from './record.js'

/** What a push stores, and how it adds that to its name. */
export interface StoreJob {
  input: Input
  fields: RecordFields
  request: VersionRequest
  /** REFs to deduplicate against, besides the name's latest version. */
  base?: readonly string[]
  signing?: Signing
  signingSeeds: string[]
  privatePaths: string[]
}

type StoreOptions = ReadOptions & BudgetOptions & LimitOptions & ThreadOptions & {verify?: 'full'; dryRun?: boolean}

/** `id` is that of the new artifact, for which another may stand in as the one that was `added`. */
type Stored = {id: ObjectId; added: AddedVersion; addedBytes: number; skipped: Skipped[]; paths?: string[]}

/** Stores a push's input in one repository, and adds it as a version. A path is read again if the write must restart. */
export function storeInput(repository: Repository, job: StoreJob, options: StoreOptions): Promise<Stored> {
  if (job.input.baseName === undefined) return attempt(repository, job, options)
  return restarting(() => attempt(repository, job, options)).catch((error: unknown) => {
    // Damage to an earlier version must not stop every later one, so the push is tried again without bases.
    if (!hasCode(error, 'corrupt') || repository.traits.isIndexed) throw error
    return restarting(() => attempt(repository, job, options, false))
  })
}

async function attempt(repository: Repository, job: StoreJob, options: StoreOptions, useBases = true): Promise<Stored> {
  const {input, fields, request, signing, signingSeeds} = job
  const {name} = fields
  const threads = new ThreadPool(options)
  const limits = new Limits(options)
  const privatePaths = new PrivatePaths(job.privatePaths)
  const cacheStore = options.verify === 'full' ? undefined : repository.local
  await checkConditions(repository, name, request)
  const bases = useBases ? await basesFor(repository, name, job.base) : []
  try {
    const capture = await input.scan({options, name, signingSeeds, threads, limits, privatePaths, cacheStore})
    const transaction = options.dryRun
      ? undefined
      : await repository.begin({...controlOf(options), encoder: threads, bases})
    const sink = transaction ?? new DryRunSink(await repository.objects(bases), threads)
    try {
      const {entries, skipped, cache} = await capture(sink)
      const [fileName, withheld] = [input.baseName ?? lastSegment(name), withheldAmong(skipped)]
      const record = await writeRecord(sink, entries, {...fields, fileName, withheld}, await nowIn(repository))
      // Pushing the same files again repairs the name's earlier versions, except for their records.
      if (transaction?.local?.metDamage)
        for await (const earlier of listVersions(repository, `${name}@`)) await storeRecord(sink, earlier.record)
      const addedBytes = await sink.flush()
      void threads.close()

      const [{id}, attestation] = [rootOf(record), signing && attest(signing, record, entries)]
      const plan = (): ReturnType<typeof planAttested> => planAttested(repository, record, request, attestation)
      if (!transaction) {
        const paths = entries.filter(({type}) => type !== 'directory').map(({path}) => record.fileName ?? toText(path))
        return {id, added: (await plan()).result, addedBytes, skipped, paths}
      }
      if (options.verify === 'full') {
        await readBack(transaction.objects, record, entries, options).catch(async (error: unknown) => {
          // A path can be read again, and is then stored without the damaged packs.
          const isQuarantined = hasCode(error, 'corrupt') && (await transaction.local?.quarantineDamage())
          throw isQuarantined && input.baseName !== undefined ? mustRestart((error as SfaError).message) : error
        })
      }
      // The version that --if-absent finds may be damaged, and these files repair it.
      for (const existing of (request.ifAbsent ? (await plan()).bases : undefined) ?? [])
        await unlessRemoved(
          repository,
          existing,
          requireIntact(repository, existing, options, () => Promise.resolve(transaction.objects)),
        )
      if (cache) transaction.local?.saveCache(cache[0], await cache[1])
      const added = await updateRefs(repository, options, plan, transaction)
      await warnOfShorterLife(repository, request.ttl, options)
      return {id, added, addedBytes, skipped}
    } finally {
      await sink.close()
    }
  } finally {
    await threads.close()
  }
}

import {type Entry, totalsOf} from '../files/entry.js'
import {type BudgetOptions, type LimitOptions, Limits} from '../files/limits.js'
import {lastSegment, toText} from '../files/paths.js'
import type {Skipped} from '../files/scan.js'
import {type ThreadOptions, Threads} from '../files/threads.js'
import {writeTrees} from '../files/write-trees.js'
import {type ArtifactRecord, encodeRecord} from '../format/artifact.js'
import {SfaError} from '../format/error.js'
import type {Link} from '../format/id.js'
import {type Control, Meter} from '../repository/control.js'
import {randomHex} from '../repository/hash.js'
import {checkObjects} from '../repository/read-objects.js'
import {Rehearsal} from '../repository/rehearsal.js'
import type {Objects, Repository} from '../repository/repository.js'
import {updateRefs} from '../repository/update-refs.js'
import {hashObject, writeObjects} from '../repository/write-objects.js'
import {checkVersionOptions, planVersion, type VersionOptions} from './add-version.js'
import {parseWholeRef, requireName, resolve} from './resolve.js'
import {sourceOf, type SourceOptions} from './source.js'
import {rootOf} from './versions.js'

export interface Provenance {
  labels?: Record<string, string>
  owner?: string
  worker?: string
  task?: string
  kind?: string
}

export interface PushOptions
  extends Control, SourceOptions, VersionOptions, Provenance, BudgetOptions, LimitOptions, ThreadOptions {
  /** Default: the real base name of the path. A stream needs one. */
  name?: string
  /** Artifacts that probably share content with this one. A local store deduplicates against everything anyway. */
  base?: readonly string[]
  /** `full` reads every file whatever its stat says, and rereads every stored byte before adding the version. */
  verify?: 'full'
  /** Work out the result, and write nothing. */
  dryRun?: boolean
}

export interface PushResult {
  /** In a dry run, the id that this push would have had. */
  id: string
  digest: string
  name: string
  version: number
  files: number
  bytes: number
  /** The compressed size of the file content that was new to the repository. */
  addedBytes: number
  skipped: Skipped[]
  expiresAt: string | null
  /** Only in a dry run: the files and links that would be stored. */
  paths?: string[]
}

export async function push(
  repository: Repository,
  from: string | AsyncIterable<Uint8Array>,
  options: PushOptions = {},
): Promise<PushResult> {
  const source = sourceOf(from, options)
  const name = requireName(options.name ?? source.baseName ?? missingName(), 'Choose one with --name.')
  const limits = new Limits(options)
  checkProvenance(options)
  await checkVersionOptions(repository, name, options)
  const bases = await Promise.all(
    (options.base ?? []).map(async (ref) => (await resolve(repository, parseWholeRef(ref))).ref),
  )

  const threads = new Threads(options)
  const how = {...options, threads, limits}
  try {
    const survey = await source.survey(repository, {...how, useCache: options.verify !== 'full'})
    const transaction = options.dryRun ? undefined : await repository.begin({...options, sealer: threads, bases})
    const sink = transaction ?? new Rehearsal(await repository.objects(bases), threads)
    try {
      const {entries, cache} = await survey.read({...how, sink})
      const attributes = await writeTrees(sink, entries)
      const draft = makeRecord(name, source.baseName ?? lastSegment(name), entries, attributes, options)
      await writeObjects(sink, [hashObject(encodeRecord(draft))], 'structure')
      const addedBytes = await sink.flush()
      void threads.close()

      if (transaction && options.verify === 'full') await reread(transaction.objects, draft, entries, options)
      if (cache) transaction?.remember(...cache)
      const plan = (): ReturnType<typeof planVersion> => planVersion(repository, draft, options)
      const added = transaction ? await updateRefs(repository, options, plan, transaction) : (await plan()).result
      const {id, version, expiresAt, record} = added
      const {files, bytes} = record
      const result = {
        id,
        digest: record.root.id,
        name,
        version,
        files,
        bytes,
        addedBytes,
        skipped: survey.skipped,
        expiresAt,
      }
      if (transaction) return result
      return {
        ...result,
        paths: entries.filter(({type}) => type !== 'directory').map(({path}) => draft.fileName ?? toText(path)),
      }
    } finally {
      await sink.close()
    }
  } finally {
    await threads.close()
  }
}

function missingName(): never {
  throw new SfaError('usage', 'A stream has no name of its own', {hint: 'Give it one with --name.'})
}

function checkProvenance({labels = {}, owner, worker, task, kind}: Provenance): void {
  for (const [field, value] of [...Object.entries<unknown>(labels), ...Object.entries({owner, worker, task, kind})]) {
    if (field === '' || field.includes('=')) throw new SfaError('usage', `"${field}" cannot be a label's key`)
    if (value !== undefined && typeof value !== 'string')
      throw new SfaError('usage', `The value of ${field} must be text`)
  }
}

function makeRecord(
  name: string,
  fileName: string,
  entries: readonly Entry[],
  attributes: Link,
  options: PushOptions,
): ArtifactRecord {
  const {type, id, size} = entries[0] as Entry & ArtifactRecord['root']
  const {labels = {}, owner, worker, task, kind, include, exclude} = options
  return {
    format: 1,
    name,
    root: {type, id, size},
    fileName: type === 'directory' ? undefined : fileName,
    attributes,
    ...totalsOf(entries),
    createdAt: new Date().toISOString(),
    nonce: randomHex(8),
    labels,
    owner,
    worker,
    task,
    kind,
    include: include?.length ? [...include] : undefined,
    exclude: exclude?.length ? [...exclude] : undefined,
  }
}

async function reread(
  objects: Objects,
  record: ArtifactRecord,
  entries: readonly Entry[],
  control: Control,
): Promise<void> {
  const links = [...new Map([...entries, record.attributes, rootOf(record)].map((link) => [link.id, link])).values()]
  const total = links.reduce((sum, {size}) => sum + size, 0)
  await checkObjects(objects, links, new Meter(control, 'verifying', 'bytes', total))
}

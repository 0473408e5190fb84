// Finds, creates and repairs the files that make a directory a store. See "Store directory" in docs/format.md.
import {existsSync, readdirSync, readFileSync} from 'node:fs'
import {join, relative} from 'node:path'
import * as v from 'valibot'
import {hasCode, SfaError, unlessDamaged, unsupported} from '../../base/error.js'
import {randomHex} from '../../compute/hash.js'
import {checked, countSchema, encodeJson, parseJson} from '../../format/json.js'
import {ifPresent, makeDurableDirectories, replaceFile} from '../../platform/disk.js'
import {FileLock} from '../../platform/lock.js'
import type {Fault} from '../../repository/repository.js'
import {Journal} from './journal.js'
import {PackFiles} from './pack-files.js'

/** In the packs' directory: the id of the store that they belong to. */
const MARKER = '.store'
/** What a store has only once its format file is there. */
const LATER_FILES = ['index', 'reserve']

const formatSchema = v.object({
  version: v.picklist([1, 2]),
  features: v.array(v.string()),
  id: v.string(),
  /** Present if the packs are not in the store's own directory. */
  packs: v.optional(v.string()),
})

type Format = v.InferOutput<typeof formatSchema>

/** Where the parts of an existing store are. */
export interface Layout {
  root: string
  packs: string
  id: string
}

export const storeLockPath = (root: string): string => join(root, 'lock')

/** Returns undefined if there is no store at `root`. `packs` overrides where the store says that its packs are. */
export function readLayout(root: string, packs: string | undefined): Layout | undefined {
  // Creation writes the format file before any record, so the journal must be looked at first.
  const used = ifPresent(() => readdirSync(root))?.includes('journal') && !new Journal(root).isUnused()
  const format = readFormat(root)
  if (!format) {
    if (used)
      throw new SfaError('corrupt', `The store at ${root} has lost its format file`, {hint: 'Run `sfa repair`.'})
    return undefined
  }
  const layout = {root, id: format.id, packs: packs ?? format.packs ?? join(root, 'packs')}
  const owner = packsOwner(layout.packs)
  if (owner === format.id) return layout
  throw new SfaError(packs === undefined ? 'corrupt' : 'usage', `${layout.packs} does not hold the packs of ${root}`, {
    hint: `They were created in ${format.packs ?? join(root, 'packs')}. If they have moved, set SFA_ARTIFACT_DIR to that place. If not, run \`sfa repair\`.`,
  })
}

/** Stops a write to a store with an unknown feature, which may keep data alive in a way that this version cannot see. */
export function requireKnownFeatures({root}: Layout): void {
  const [feature] = readFormat(root)?.features ?? []
  if (feature !== undefined) throw unsupported(`Writing to a store with the feature "${feature}"`)
}

export const allowsWideFrames = ({root}: Layout): boolean => readFormat(root)?.version === 2

/** Puts a store in format 2, which must come before its first wide frame. Returns false if it was in that already. */
export async function allowWideFrames({root}: Layout, signal?: AbortSignal): Promise<boolean> {
  const lock = await FileLock.acquire(storeLockPath(root), signal)
  return lock.releaseAfter(() => {
    const {version, features, id, packs = join(root, 'packs')} = readFormat(root)!
    if (version < 2) writeFormat({root, packs, id}, {version: 2, features})
    return version < 2
  })
}

/** Creates a store. The format file comes last, so an interrupted creation is simply continued. */
export async function createLayout(root: string, packs: string | undefined, signal?: AbortSignal): Promise<Layout> {
  const taken = ifPresent(() => readdirSync(root))?.find((name) => LATER_FILES.includes(name))
  if (taken !== undefined && !readFormat(root)) {
    throw new SfaError('usage', `${root} is not a store, and making it one would replace its ${taken}`, {
      hint: 'Choose an empty directory.',
    })
  }
  makeDurableDirectories(root, 0o700)
  const lock = await FileLock.acquire(storeLockPath(root), signal)
  return lock.releaseAfter(() => readLayout(root, packs) ?? initialise(root, packs ?? join(root, 'packs')))
}

function initialise(root: string, packs: string): Layout {
  const journal = new Journal(root)
  const id = existsSync(journal.path) ? journal.header().store : randomHex(16)
  if ((packsOwner(packs) ?? id) !== id) {
    throw new SfaError('usage', `${packs} holds the packs of another store`, {
      hint: 'Give each store its own SFA_ARTIFACT_DIR.',
    })
  }
  journal.replace({journal: 1, store: id, generation: 1}, [])
  const layout = {root, packs, id}
  writeMarker(layout)
  writeFormat(layout)
  return layout
}

function writeMarker({packs, id}: Layout): void {
  makeDurableDirectories(packs, 0o700)
  replaceFile(join(packs, MARKER), [Buffer.from(`${id}\n`)])
}

function writeFormat({root, packs, id}: Layout, {version = 1, features = []}: Partial<Format> = {}): void {
  const format = {version, features, id, packs: packs === join(root, 'packs') ? undefined : packs}
  replaceFile(join(root, 'format'), [encodeJson(format), Buffer.from('\n')])
}

/** The store's id stands in its format file, its journal and its packs' marker. Any two can restore the third. */
export async function repairLayout(root: string, given: string | undefined, signal?: AbortSignal): Promise<Fault[]> {
  if (!existsSync(join(root, 'journal'))) return []
  const lock = await FileLock.acquire(storeLockPath(root), signal)
  return lock.releaseAfter(async () => {
    const id = await unlessDamaged(() => new Journal(root).header().store)
    const format = await unlessDamaged(() => readFormat(root))
    const home = join(root, 'packs')
    const packs = given ?? format?.packs ?? home
    const owner = packsOwner(packs)
    if (id === undefined || (format?.id === id) === (owner === id)) return []
    if (owner === id) {
      writeFormat({root, packs, id}, format)
      return [{file: 'format', message: "The store's format file was damaged or missing"}]
    }
    // The packs may be on a disk that is not mounted, or have moved, or these may be another store's.
    const journal = readFileSync(join(root, 'journal'))
    const present = ifPresent(() => new PackFiles(packs).list())?.slice(0, 100) ?? []
    const needsNone = packs === home && !journal.includes('"packs":[{')
    if (!needsNone && !present.some((name) => journal.includes(name))) return []
    writeMarker({root, packs, id})
    return [{file: relative(root, join(packs, MARKER)), message: "The packs' marker was damaged or missing"}]
  })
}

function readFormat(root: string): Format | undefined {
  const path = join(root, 'format')
  const bytes = ifPresent(() => readFileSync(path))
  if (!bytes) return undefined
  try {
    const format = parseJson(bytes, path)
    const {version} = checked(v.object({version: countSchema}), format, path)
    if (version > 2) throw unsupported(`Store format ${version}, which ${path} states,`)
    return checked(formatSchema, format, path)
  } catch (error) {
    if (!hasCode(error, 'corrupt')) throw error
    throw new SfaError('corrupt', (error as SfaError).message, {hint: 'Run `sfa repair`.'})
  }
}

const packsOwner = (packs: string): string | undefined =>
  ifPresent(() => readFileSync(join(packs, MARKER), 'utf8'))?.trim()

// Opens an artifact or a path in it, and lists its entries from its trees and attributes.
import {corrupt, SfaError} from '../../base/error.js'
import {CompactEntry} from '../../files/compact-entry.js'
import {type Entry, totalsOf} from '../../files/entry.js'
import {Limits} from '../../files/limits.js'
import type {ObjectId, Verified} from '../../format/id.js'
import {type Attributes, decodeAttributes} from '../../format/objects/attributes.js'
import {
  decodeLinkTarget,
  decodeTree,
  isRegular,
  type Node,
  type RawPath,
  type TreeEntry,
} from '../../format/objects/tree.js'
import {readObject, readObjects} from '../../objects/read-objects.js'
import {type Control, Meter} from '../../platform/control.js'
import {joinRaw, lastSegment, toRaw, toText} from '../../platform/paths.js'
import {allOrFirstError} from '../../platform/pipeline.js'
import type {Objects} from '../../repository/objects.js'
import type {RepositoryReader} from '../../repository/repository.js'
import {type ParsedRef, resolve} from '../names/resolve.js'
import {labelOf, type Version} from '../names/version-ref.js'
import {type Attested, attestedBy, checkSigned, type SignedOptions} from '../notes/require-signed.js'
import {Directory} from './directory.js'
import {pick, type PickOptions} from './pick.js'

/** Beyond this many entries, trees are decoded again when needed, since that form takes four times the memory. */
const DECODED_ENTRIES = 65_536

const UNLIMITED = Number.MAX_SAFE_INTEGER
const STORED_LIMITS = {maxEntries: UNLIMITED, maxDepth: 2048, maxPathBytes: UNLIMITED, maxFileBytes: UNLIMITED}

/** An artifact, or one entry in it, opened for reading. */
export interface Opened {
  version: Version
  objects: Objects
  /** Within the artifact: empty for its root. */
  path: RawPath
  node: Node
  /** What it is called when put inside a directory. */
  name: RawPath
  /** At each level on the way down, how many entries come before it. */
  route: number[]
}

export async function openRef(repository: RepositoryReader, ref: ParsedRef): Promise<Opened> {
  return openVersion(repository, await resolve(repository, ref), ref.path)
}

export interface DeliveryOptions extends PickOptions, SignedOptions {}

/** Opens `REF[:PATH]` or `GLOB[:PATH]`, for whatever delivers content. Where a signature is required, that is checked meanwhile. */
export async function openForDelivery(
  repository: RepositoryReader,
  given: string,
  options: DeliveryOptions,
): Promise<Opened & {attested: Attested}> {
  const {version, ref} = await pick(repository, given, options)
  const [trusted, opened] = await allOrFirstError([
    checkSigned(repository, version, ref, options),
    openVersion(repository, version, ref.path),
  ])
  return {...opened, attested: attestedBy(trusted)}
}

/** Opens a path in a version. It reads only the trees on the way there, and follows no link. */
export async function openVersion(
  repository: RepositoryReader,
  version: Version,
  given: RawPath = '',
  through?: Objects,
): Promise<Opened> {
  const objects = through ?? (await repository.objects([version.ref]))
  const fileName = toRaw(version.record.fileName ?? '')
  const path = given === fileName ? '' : given
  let node: Node = version.record.root
  const route: number[] = []
  for (const segment of path === '' ? [] : path.split('/')) {
    const found: ReturnType<Directory['find']> =
      node.type === 'directory' ? (await Directory.read(objects, node)).find(segment) : undefined
    if (!found) {
      throw new SfaError('not-found', `${labelOf(version)} has no ${toText(path)}`, {
        details: {path: toText(path)},
        hint: `\`sfa show ${labelOf(version)} --files\` lists what it has.`,
      })
    }
    route.push(found.index)
    node = found.entry
  }
  return {version, objects, path, node, name: path === '' ? fileName : lastSegment(path), route}
}

export function requireFile({version, path, node}: Opened): void {
  if (isRegular(node.type)) return
  const what = path === '' ? labelOf(version) : `${labelOf(version)}:${toText(path)}`
  throw new SfaError('usage', `${what} is a ${node.type === 'symlink' ? 'symbolic link' : 'directory'}, not a file`, {
    hint: 'Name one file as REF:PATH, or use `sfa pull`.',
  })
}

/** Everything at and below what was opened, with paths relative to it. With `compact`, all but the root are CompactEntry. */
export async function listEntries(
  {version, objects, path, node, route}: Opened,
  limits: Limits,
  options: Control & {compact?: boolean} = {},
): Promise<Entry[]> {
  const mismatch = (): SfaError => corrupt(`The parts of ${labelOf(version)} do not agree with each other`)
  const stream = decodeAttributes(await readObject(objects, version.record.attributes))
  const next = (): Attributes => {
    const {value} = stream.next()
    if (!value) throw mismatch()
    return value
  }
  let top = next()
  for (const earlier of route) {
    for (let sibling = 0; sibling < earlier; sibling++) for (let left = next().descendants; left > 0; left--) next()
    top = next()
  }
  limits.checkEntries(top.descendants)

  const trees = await loadTrees(objects, node, limits, new Meter(options, 'listing', 'items', top.descendants))
  const entries: Entry[] = []
  const add = (parent: RawPath, depth: number, {name, type, id, size}: TreeEntry, attributes: Attributes): void => {
    const {mode, mtime, descendants} = attributes
    const at = joinRaw(parent, name)
    limits.checkPath(at, depth)
    if (isRegular(type)) limits.checkFile(at, size)
    const entry = {path: at, type, id, size, mode, mtime, descendants}
    const count = entries.push(options.compact && depth > 0 ? new CompactEntry(parent, name, entry) : entry)
    if (count > top.descendants + 1) throw mismatch()
    if (isRegular(type) && (type === 'executable') !== ((mode & 0o100) !== 0)) throw mismatch()
    const tree = type === 'directory' ? trees.get(id)! : []
    for (const child of Array.isArray(tree) ? tree : decodeTree(tree)) add(at, depth + 1, child, next())
    if (entries.length - count !== descendants) throw mismatch()
  }
  add('', 0, {...node, name: ''}, top)

  const {files, bytes} = totalsOf(entries)
  if (path === '' && (files !== version.record.files || bytes !== version.record.bytes)) throw mismatch()
  return entries
}

/** The whole listing of an artifact that is stored already, under whatever limits that was done. */
export const listStored = (opened: Opened, options?: {compact: boolean}): Promise<Entry[]> =>
  listEntries(opened, new Limits(STORED_LIMITS), options)

/** Reads an untrusted artifact's structure, and throws if it could never be restored. */
export async function checkListing(opened: Opened, limits: Limits): Promise<void> {
  await linkTargets(opened.objects, await listEntries(opened, limits))
}

/** Reads all trees below `root`, a level at a time, so that it takes only as many round trips as the tree is deep. */
async function loadTrees(
  objects: Objects,
  root: Node,
  limits: Limits,
  meter: Meter,
): Promise<Map<ObjectId, TreeEntry[] | Verified>> {
  const trees = new Map<ObjectId, TreeEntry[] | Verified>()
  let count = 0
  for (let level = [root], depth = 0; level.length > 0; depth++) {
    limits.checkDepth(depth)
    const wanted = level.filter(({type, id}) => type === 'directory' && !trees.has(id))
    level = []
    for (const [id, bytes] of await readObjects(objects, wanted)) {
      const children = decodeTree(bytes)
      limits.checkEntries((count += children.length))
      trees.set(id, count <= DECODED_ENTRIES ? children : bytes)
      for (const child of children) if (child.type === 'directory') level.push(child)
      if (meter.count(children.length)) await meter.yieldToEventLoop()
    }
  }
  return trees
}

/** The target of each link in a listing, by the link's id. */
export async function linkTargets(objects: Objects, entries: readonly Entry[]): Promise<Map<ObjectId, RawPath>> {
  const links = entries.filter(({type}) => type === 'symlink')
  const targets = await readObjects(objects, links)
  return new Map(Array.from(targets, ([id, bytes]) => [id, decodeLinkTarget(bytes)]))
}

/** A listing as it would land inside a directory: without the root, or with a single file under its name. */
export function contentsOf({name}: Opened, entries: readonly Entry[]): Entry[] {
  const [root] = entries as [Entry]
  return root.type === 'directory' ? entries.slice(1) : [{...root, path: name}]
}

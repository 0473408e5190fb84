// Decides which phase owns each file among the outputs. A phase owns what its command wrote, and nothing else.
import {readdirSync, type Stats} from 'node:fs'
import {hasCode} from '../../base/error.js'
import {CHANGE, Permissions} from '../../files/restore/permissions.js'
import {isSameStamp, outlastTick, stampOf} from '../../files/stamp.js'
import type {RawPath} from '../../format/objects/tree.js'
import {type Control, Meter} from '../../platform/control.js'
import {ifPresent} from '../../platform/disk.js'
import {isWithin, isWithinAny, joinRaw, onDisk, realPath, toRaw, toText, withAncestors} from '../../platform/paths.js'
import {readLink} from '../../platform/system/links.js'
import {dirname, isAbsolute, relative, resolve} from '../../platform/system/path.js'
import {lstatSync} from '../../platform/system/stat.js'
import {removeDirectory} from '../../platform/system/user-files.js'
import type {Repository} from '../../repository/repository.js'
import {type Content, type Contents, isSame, selectContents} from '../../source/content.js'
import type {Workspace} from '../../source/workspace.js'
import {stateOf} from '../checkpoints/chain.js'
import {asChanges, readPart} from '../checkpoints/contents.js'
import {removeFiles} from '../checkpoints/replace-files.js'
import type {Task} from '../checkpoints/task.js'
import {findCarriedOver, type OutputFile} from './carried-over.js'
import type {Declaration} from './declaration.js'
import type {CheckoutHistory} from './history.js'
import {type PhaseSource, readFiles} from './source.js'

/** What it takes to look at, store or restore a phase's outputs. */
export interface OutputContext {
  store: Repository
  /** Where the task and the outputs are kept: the remote if there is one, and else the store. */
  home: Repository
  workspace: Workspace
  declaration: Declaration
  phase: string
  history: CheckoutHistory
  /** The files in the checkout that this run's stdout, stderr and step outputs go to. They are no source of it. */
  streams: string[]
  options: Control & {clean?: boolean; overwrite?: boolean}
}

/** The stats of all that is at and below some paths, by its path from the checkout's top. */
export type Stamps = Map<RawPath, Stats>

export async function stampsUnder(root: RawPath, paths: readonly RawPath[], control: Control): Promise<Stamps> {
  const stamps: Stamps = new Map()
  const meter = new Meter(control, 'scanning', 'items')
  // A set's loop goes on over what is added to it.
  const queue = new Set(paths)
  for (const path of queue) {
    if (meter.count(1)) await meter.yieldToEventLoop()
    const absolute = onDisk(joinRaw(root, path))
    const stats = ifPresent(() => lstatSync(absolute))
    if (stats) stamps.set(path, stats)
    if (stats?.isDirectory()) for (const name of readdirSync(absolute, 'latin1')) queue.add(joinRaw(path, name))
  }
  return stamps
}

const filesOf = (stamps: Stamps): RawPath[] =>
  [...stamps].filter(([, stats]) => !stats.isDirectory()).map(([path]) => path)

/** The empty directories below the outputs, which a fresh checkout would not have. An output itself is not one. */
export function emptyDirectoriesOf(stamps: Stamps, outputs: readonly RawPath[], source: PhaseSource): RawPath[] {
  const parents = new Set([...stamps.keys(), ...outputs].map((path) => dirname(path)))
  return [...stamps.keys()].filter(
    (path) => stamps.get(path)!.isDirectory() && !parents.has(path) && !outputs.includes(path) && !source.tracks(path),
  )
}

/** Removes empty directories, and those above them that this leaves empty, up to the outputs themselves. */
export function removeDirectories(root: RawPath, paths: readonly RawPath[], outputs: readonly RawPath[]): void {
  const permissions = new Permissions()
  try {
    for (let path of paths) {
      for (; !outputs.includes(path); path = dirname(path)) {
        const absolute = joinRaw(root, path)
        if (ifPresent(() => readdirSync(onDisk(absolute)))?.length !== 0) break
        permissions.allow(dirname(absolute), lstatSync(onDisk(dirname(absolute))), CHANGE)
        removeDirectory(onDisk(absolute))
      }
    }
  } finally {
    permissions.restore()
  }
}

/** What sfa has stored of the files that lie where a phase writes. */
interface StoredOutputs {
  /** What this phase wrote when it last ran, and what the task's other phases wrote. */
  own: Contents
  others: Contents
  /** The files of other phases' results that have strays: files which their commands did not write. */
  perhapsOthers: Contents
  /** The directories in this phase's last result, in those of the task's other phases, and in any result. */
  directories: Record<'own' | 'others' | 'any', Set<RawPath>>
  hasCopy: (path: RawPath, content: Content) => boolean
}

export async function storedOutputs(context: OutputContext, task: Task): Promise<StoredOutputs> {
  const {store, home, workspace, history, declaration, phase} = context
  const overlaps = (outputs: string[]): boolean =>
    outputs.some((path) => isWithinAny(path, declaration.paths)) ||
    declaration.paths.some((path) => isWithinAny(path, outputs))
  const here = history.entries.filter(({outputs}) => overlaps(outputs))
  // What the history lacks came by `resume`, or under another configuration directory.
  const elsewhere = stateOf(task.chain)
    .phases.filter(({source}) => source !== undefined)
    .map(({name, cwd = '', artifact}) => ({task: task.name, phase: name, cwd, artifact, hasStrays: false}))
    .filter((each) => (each.phase === phase ? !history.find(each) : history.find(each)?.task !== task.name))
  const copies: Contents[] = []
  const [own, others, perhapsOthers] = [new Map(), new Map(), new Map()]
  const directories = {own: new Set<RawPath>(), others: new Set<RawPath>(), any: new Set<RawPath>()}
  for (const {artifact, cwd, hasStrays, ...each} of [...here, ...elsewhere]) {
    if (artifact === undefined) continue
    const part = await readPart(home, task, artifact, cwd)
      .catch(() => readPart(store, {...task, ref: undefined}, artifact, cwd))
      .catch((error: unknown) => {
        if (!hasCode(error, 'not-found', 'corrupt', 'unauthorized')) throw error
      })
    const contents = asChanges(part ? [part] : [])
    copies.push(contents)
    const isOwn = each.phase === phase && cwd === workspace.cwd
    const owner = isOwn ? !hasStrays && own : each.task === task.name && (hasStrays ? perhapsOthers : others)
    if (owner) for (const [path, content] of contents) owner.set(path, content)
    for (const {path} of part?.entries.filter(({type}) => type === 'directory') ?? []) {
      directories.any.add(path)
      if (isOwn || each.task === task.name) directories[isOwn ? 'own' : 'others'].add(path)
    }
  }
  return {
    own,
    others,
    perhapsOthers,
    directories,
    hasCopy: (path, content) => copies.some((each) => isSame(each.get(path), content)),
  }
}

/** The outputs as they are just before the command starts. */
export interface OutputsBefore {
  stamps: Stamps
  /** The files and empty directories that a fresh checkout would not have there, and that the key therefore does not cover. */
  leftovers: RawPath[]
  /** The files among those. */
  old: OutputFile[]
  /** The files that needed phases have left there. */
  ofNeeded: Contents
  startedAt: number
}

/**
 * With `--clean`, first removes what no other phase owns. `needed` are the outputs of the phases that this one needs,
 * and `restored` is all that a save has just brought back.
 */
export async function prepareOutputs(
  context: OutputContext,
  task: Task,
  source: PhaseSource,
  needed: readonly string[],
  restored?: ReadonlySet<RawPath>,
): Promise<OutputsBefore> {
  const {workspace, declaration, options, streams} = context
  const [root, paths] = [toRaw(workspace.root), declaration.paths.map(toRaw)]
  let stamps = await stampsUnder(root, paths, options)
  const state = declaration.state.map(toRaw)
  // The command wrote these, if only in an earlier run.
  const isOwn = (path: RawPath): boolean => isWithinAny(path, state) || Boolean(restored?.has(path))
  const untracked = (): RawPath[] =>
    filesOf(stamps).filter((path) => !source.tracks(path) && !streams.includes(toText(path)) && !isOwn(path))
  const empty = (): RawPath[] => emptyDirectoriesOf(stamps, paths, source).filter((path) => !isOwn(path))
  if (options.clean && untracked().length + empty().length > 0) {
    const {others, perhapsOthers, directories} = await storedOutputs(context, task)
    const unowned = untracked().filter((path) => !others.has(path) && !perhapsOthers.has(path))
    await removeFiles(root, unowned, options)
    const stale = empty().filter((path) => !directories.others.has(path))
    removeDirectories(root, stale, paths)
    stamps = await stampsUnder(root, paths, options)
  }
  const found = untracked().filter((path) => !source.files.has(path))
  const files: Contents = found.length > 0 ? await hashOutputs(context) : new Map()
  // Hashing a file may have changed its access time.
  if (found.length > 0) stamps = await stampsUnder(root, paths, options)
  // The key covers a needed phase's files, as long as they are as that phase left them.
  const isNeeded = (path: RawPath): boolean => isWithinAny(toText(path), needed)
  const others = found.some(isNeeded) ? (await storedOutputs(context, task)).others : undefined
  const ofNeeded = selectContents(files, (path) => isNeeded(path) && isSame(files.get(path), others?.get(path)))
  const leftovers = found.filter((path) => stamps.has(path) && !ofNeeded.has(path))
  await outlastTick([...stamps.values()].reduce((newest, {ctimeMs}) => Math.max(newest, ctimeMs), 0))
  for (const path of stamps.keys()) if (isOwn(path)) stamps.delete(path)
  const old = describe(leftovers, stamps, files)
  return {stamps, leftovers: [...leftovers, ...empty()], old, ofNeeded, startedAt: Date.now()}
}

const describe = (paths: readonly RawPath[], stamps: Stamps, files: Contents): OutputFile[] =>
  paths.map((path) => ({path, stats: stamps.get(path)!, id: files.get(path)?.id}))

/** It is empty if an output cannot be read. That must not stop a command, which may be about to replace it. */
const hashOutputs = ({store, workspace, declaration, options}: OutputContext): Promise<Contents> =>
  readFiles(store, workspace, declaration.paths, options).catch(() => new Map())

interface Written {
  /** What to store in place of the whole outputs, where other phases have files among them. From the checkout's top. */
  paths?: RawPath[]
  whyNotReusable?: string
  hasStrays: boolean
  /** One of the leftovers that the command may have built on, as `>>` and `ar r` do. */
  leftover?: RawPath
  /** A file of the result with content that the command found there, and did not build. */
  carriedOver?: RawPath
}

/** Compares the outputs with how they were before the command. */
export async function findWritten(
  context: OutputContext,
  task: Task,
  source: PhaseSource,
  {stamps: before, leftovers, old, startedAt}: OutputsBefore,
): Promise<Written> {
  const {workspace, declaration, options, streams} = context
  const after = await stampsUnder(toRaw(workspace.root), declaration.paths.map(toRaw), options)
  const untouched = filesOf(after).filter(
    (path) =>
      before.has(path) &&
      isSameStamp(stampOf(before.get(path)!), stampOf(after.get(path)!)) &&
      !streams.includes(toText(path)),
  )
  const removed = filesOf(before).filter((path) => !after.has(path))
  const empty = leftovers.filter((path) => before.get(path)!.isDirectory())
  const {own, others, directories} =
    untouched.length + removed.length + empty.length > 0
      ? await storedOutputs(context, task)
      : {own: new Set(), others: new Set(), directories: undefined}
  const foreign = new Set(untouched.filter((path) => others.has(path) && !own.has(path)))
  // If another phase wrote all of a declared output, it is stored nonetheless, and its files count as strays.
  for (const output of foreign.size > 0 ? declaration.paths.map(toRaw) : []) {
    const files = filesOf(after).filter((path) => isWithinAny(path, [output]))
    if (files.every((path) => foreign.has(path))) for (const path of files) foreign.delete(path)
  }
  for (const path of empty) if (directories!.others.has(path) && !directories!.own.has(path)) foreign.add(path)
  const stray = untouched.find((path) => !foreign.has(path) && !source.tracks(path))
  const taken = removed.find((path) => others.has(path) || source.tracks(path))
  const whyNotReusable =
    stray !== undefined
      ? `the command did not write ${toText(stray)}, which --clean would have removed first`
      : taken !== undefined
        ? `the command removed ${toText(taken)}, which is not this phase's`
        : await strayLink(context, source, after, startedAt)
  const findOld = async (): Promise<RawPath | undefined> => {
    if (!old.some(({path}) => !foreign.has(path))) return undefined
    const stored = filesOf(after).filter((path) => !foreign.has(path))
    return findCarriedOver(toRaw(workspace.root), old, describe(stored, after, await hashOutputs(context)))
  }
  const written = {
    carriedOver: stray ?? (await findOld()),
    whyNotReusable,
    hasStrays: stray !== undefined,
    leftover: leftovers.find((path) => !foreign.has(path)),
  }
  if (foreign.size === 0) return written
  const parents = new Set([...after.keys()].map((path) => dirname(path)))
  return {...written, paths: [...after.keys()].filter((path) => !parents.has(path) && !foreign.has(path))}
}

/** Names a link that would dangle on another machine: one to what the command made elsewhere, or only this checkout has. */
async function strayLink(
  {workspace, declaration, history, options}: OutputContext,
  source: PhaseSource,
  stamps: Stamps,
  startedAt: number,
): Promise<string | undefined> {
  const [root, own] = [toRaw(workspace.root), declaration.paths.map(toRaw)]
  let sourcePaths: Set<RawPath> | undefined
  for (const [path] of [...stamps].filter(([, stats]) => stats.isSymbolicLink())) {
    const absolute = joinRaw(root, path)
    const text = readLink(onDisk(absolute))
    if (isAbsolute(text) && isWithin(text, root)) return `the link ${toText(path)} names this checkout's own path`
    const real = ifPresent(() => realPath(absolute))
    // The first step counts too: it may be a further link, which is not stored either.
    for (const target of real === undefined ? [] : new Set([resolve(dirname(absolute), text), real])) {
      const inside = isWithin(target, root) ? relative(root, target) : undefined
      if (inside !== undefined && isWithinAny(inside, own)) continue
      const reached =
        inside === undefined
          ? new Map([['', ifPresent(() => lstatSync(onDisk(target)))]])
          : await stampsUnder(root, [inside], options)
      const isMade = [...reached].some(
        ([each, stats]) =>
          stats &&
          stats.ctimeMs >= startedAt &&
          (inside === undefined || (!stats.isDirectory() && !isWithinAny(each, own))),
      )
      sourcePaths ??= new Set(['', ...[...source.files.keys()].flatMap(withAncestors)])
      const isKnown =
        inside === undefined ||
        sourcePaths.has(inside) ||
        history.entries.some(({outputs}) => isWithinAny(toText(inside), outputs))
      if (isMade || !isKnown)
        return `the link ${toText(path)} leads to ${toText(inside ?? target)}, which is no --output`
    }
  }
  return undefined
}

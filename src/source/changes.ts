import {existsSync, lstatSync, type Stats} from 'node:fs'
import {dirname} from 'node:path'
import type {RawPath} from '../format/tree.js'
import {type Control, Meter, throwIfAborted} from '../repository/control.js'
import {ifPresent} from '../repository/disk.js'
import {joinRaw, onDisk, realPath, toRaw, toText} from '../repository/paths.js'
import {type Content, hashContent, typeOf} from './content.js'
import type {Committed, Survey} from './survey.js'
import {surveyWithGit} from './survey-with-git.js'

const GIT_TYPES: Record<string, Content['type']> = {
  100644: 'file',
  100755: 'executable',
  120000: 'symlink',
  160000: 'commit',
}

export interface Changes {
  commit: string | null
  /** How the files differ from the commit, whatever is staged. Undefined if that could not be established. */
  changes: Map<RawPath, Content> | undefined
  /** Whether Git tracks a path, or a submodule above it. */
  tracks: (path: RawPath) => boolean
}

/** Reads the checkout at `root`, a real path, and its submodules, and writes nothing. Paths for which `skip` holds are not read. */
export async function findChanges(root: string, skip: (path: RawPath) => boolean, control: Control): Promise<Changes> {
  const survey = await surveyWithGit(root, control.signal)
    .catch(async () => {
      throwIfAborted(control.signal)
      return (await import('./survey-without-git.js')).surveyWithoutGit(root)
    })
    .catch(() => throwIfAborted(control.signal))
  if (!survey) return {commit: null, changes: undefined, tracks: () => false}

  let tracked: Set<RawPath> | undefined
  const tracks = (path: RawPath): boolean =>
    (tracked ??= new Set(survey.tracked())).has(path) || (path.includes('/') && tracks(dirname(path)))
  const unknown = {commit: survey.commit, changes: undefined, tracks}
  const changes = new Map<RawPath, Content>()
  const meter = new Meter(control, 'identifying', 'items', survey.suspects.size)
  const statOf = statter(toRaw(root))
  for (const [path, committed] of survey.suspects) {
    if (meter.count(1)) await meter.breathe()
    if (skip(path)) continue
    const absolute = joinRaw(toRaw(root), path)
    const stats = statOf(path)
    if (stats?.isDirectory() && existsSync(onDisk(joinRaw(absolute, '.git')))) {
      const inner = await findChanges(toText(absolute), (below) => skip(joinRaw(path, below)), control)
      if (!inner.changes) return unknown
      if (inner.commit !== committed?.oid) changes.set(path, {type: 'commit', id: inner.commit ?? ''})
      for (const [below, content] of inner.changes) changes.set(joinRaw(path, below), content)
    } else if (stats?.isFile() || stats?.isSymbolicLink()) {
      const content = compare(absolute, stats, committed, survey)
      if (content === 'unknown') return unknown
      if (content) changes.set(path, content)
    } else if (committed && !(stats?.isDirectory() && GIT_TYPES[committed.mode] === 'commit')) {
      // An empty directory is how a submodule looks until it is initialised.
      if (survey.mayBeSparse) return unknown
      changes.set(path, {type: 'deleted', id: ''})
    }
  }
  return {commit: survey.commit, changes, tracks}
}

/** Returns undefined for a file that is as it was committed. */
function compare(
  path: RawPath,
  stats: Stats,
  committed: Committed | undefined,
  survey: Survey,
): Content | 'unknown' | undefined {
  const before = committed && GIT_TYPES[committed.mode]
  const type = survey.fileMode || stats.isSymbolicLink() ? typeOf(stats) : before === 'executable' ? before : 'file'
  if (committed) {
    const blob = hashContent(path, stats, committed.oid.length === 40 ? 'sha1' : 'sha256', `blob ${stats.size}\0`)
    if (blob.id === committed.oid && type === before) return undefined
    if (blob.id !== committed.oid && survey.mayConvert?.(blob.hasCarriageReturn)) return 'unknown'
  }
  return {type, id: hashContent(path, stats).id}
}

/** To Git, a path whose directory has become a link is gone. */
function statter(root: RawPath): (path: RawPath) => Stats | undefined {
  const isReal = new Map<RawPath, boolean>()
  return (path) => {
    const absolute = joinRaw(root, path)
    const directory = dirname(absolute)
    if (!isReal.has(directory)) isReal.set(directory, ifPresent(() => realPath(directory)) === directory)
    return isReal.get(directory) ? ifPresent(() => lstatSync(onDisk(absolute))) : undefined
  }
}

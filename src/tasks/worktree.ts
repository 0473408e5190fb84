import {pushPaths} from '../artifacts/push.js'
import {isWithheld} from '../files/withheld.js'
import {SfaError} from '../format/error.js'
import {isSafeName, type RawPath} from '../format/tree.js'
import type {Control} from '../repository/control.js'
import {toText} from '../repository/paths.js'
import type {Repository} from '../repository/repository.js'
import {type Hashed, hashObject} from '../repository/write-objects.js'
import type {Site, SourceState} from '../source/site.js'
import type {State} from './chain.js'

export const isWithheldPath = (path: RawPath): boolean => path.split('/').some(isWithheld)

/** Stores a checkout's uncommitted edits as the artifact `TASK/worktree`. The list of deletions is for the caller to store. */
export async function saveWorktree(
  store: Repository,
  task: string,
  site: Site,
  {changes, identity}: SourceState,
  options: Control & {remote?: Repository; owner?: string},
): Promise<{worktree: State['worktree']; deleted: Hashed[]}> {
  if (!site.inGit || !changes)
    throw new SfaError('usage', `--worktree needs a Git checkout that can be read, and ${site.root} is not one`)
  const [edited, removed]: [RawPath[], RawPath[]] = [[], []]
  for (const [path, {type}] of changes) {
    if (type === 'deleted') removed.push(path)
    else if (type === 'commit')
      options.onWarning?.(`${toText(path)} is a repository at a commit of its own, which is not saved.`)
    else if (isWithheldPath(path)) options.onWarning?.(`${toText(path)} may hold credentials, and is not saved.`)
    else edited.push(path)
  }
  const {signal, onProgress, onWarning, remote, owner} = options
  const how = {
    signal,
    onProgress,
    onWarning,
    remote,
    owner,
    task,
    name: `${task}/worktree`,
    kind: 'worktree',
    verify: remote && ('full' as const),
  }
  const edits = edited.length > 0 ? (await pushPaths(store, site.root, {paths: edited}, how)).id : undefined
  const deleted =
    removed.length > 0
      ? [
          hashObject(
            Buffer.from(
              removed
                .sort()
                .map((path) => `${path}\0`)
                .join(''),
              'latin1',
            ),
          ),
        ]
      : []
  return {
    worktree: {
      edits,
      digest: identity?.digest ?? undefined,
      deleted: deleted[0] && {id: deleted[0].id, size: deleted[0].size},
    },
    deleted,
  }
}

export function decodeDeletions(bytes: Uint8Array): RawPath[] {
  const paths = Buffer.from(bytes).toString('latin1').split('\0').slice(0, -1)
  paths.forEach(requireOutsideGit)
  return paths
}

/** Whoever signed a checkpoint, it may not plant a hook or change the repository's configuration. */
export function requireOutsideGit(path: RawPath): void {
  if (path.split('/').every((name) => isSafeName(name) && name.toLowerCase() !== '.git')) return
  throw new SfaError('unsafe-path', `The checkpoint would change ${toText(path)}`)
}

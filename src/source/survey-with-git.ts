import {lstatSync} from 'node:fs'
import {joinRaw, onDisk, toRaw} from '../repository/paths.js'
import {git} from './git.js'
import type {Survey} from './survey.js'

const STATUS = [
  'status',
  '--porcelain=v2',
  '-z',
  '--branch',
  '--no-ahead-behind',
  '--untracked-files=all',
  '--no-renames',
  '--ignore-submodules=none',
]
/** Index entries that `status` cannot vouch for: assume-unchanged (a lower-case tag), skip-worktree, and submodules. */
const UNWATCHED = /(?:^|\0)([a-zS]|H(?= 160000)) (\d+) (\w+) \d\t([^\0]+)/g

export async function surveyWithGit(root: string, signal?: AbortSignal): Promise<Survey> {
  const [status, index, fileMode] = await Promise.all([
    git(root, STATUS, {signal, isTop: true}),
    git(root, ['ls-files', '-v', '-s', '-z'], {signal, isTop: true}),
    git(root, ['config', '--type=bool', '--default=true', 'core.filemode'], {signal, isTop: true}),
  ])
  const tracked = (): string[] => Array.from(index.matchAll(/\t([^\0]+)/g), ([, path]) => path!)
  const survey: Survey = {commit: null, suspects: new Map(), tracked, fileMode: fileMode.trim() === 'true'}
  for (const [, tag, mode, oid, path] of index.matchAll(UNWATCHED)) {
    // A sparse checkout leaves such files out, which is no deletion.
    const sparse =
      tag!.toUpperCase() === 'S' && !lstatSync(onDisk(joinRaw(toRaw(root), path!)), {throwIfNoEntry: false})
    if (!sparse) survey.suspects.set(path!, {mode: mode!, oid: oid!})
  }
  const suspect = (path: string, mode = '000000', oid = ''): void => {
    survey.suspects.set(path, mode === '000000' ? undefined : {mode, oid})
  }
  for (const line of status.split('\0')) {
    const fields = line.split(' ')
    if (line.startsWith('# branch.oid ') && fields[2] !== '(initial)') survey.commit = fields[2]!
    else if (fields[0] === '1') suspect(fields.slice(8).join(' '), fields[3], fields[6])
    // In a conflict, stage 2 is what the commit has.
    else if (fields[0] === 'u') suspect(fields.slice(10).join(' '), fields[4], fields[8])
    else if (fields[0] === '?' && !survey.suspects.has(line.slice(2))) suspect(line.slice(2).replace(/\/$/, ''))
  }
  return survey
}

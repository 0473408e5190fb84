import {relative} from 'node:path'
import {isDeepStrictEqual} from 'node:util'
import {SfaError} from '../format/error.js'
import type {Control} from '../repository/control.js'
import {ifPresent} from '../repository/disk.js'
import {joinRaw, realPath, toRaw, toText} from '../repository/paths.js'
import {type Contents, digestOf, selectContents} from '../source/content.js'
import {readInputs} from '../source/inputs.js'
import type {Site} from '../source/site.js'
import type {State} from './chain.js'
import {inputsDigest} from './identity.js'
import {isWithheldPath} from './worktree.js'

export interface Restoring {
  /** The saved worktree, and the outputs. Either may be in place already, from an earlier resume. */
  saved: Contents
  outputs: Contents
  /** Paths that are no part of the source. */
  ignored: readonly string[]
}

const stale = (reason: string, message: string): SfaError =>
  new SfaError('stale', message, {details: {reason}, hint: 'Nothing was written.'})

/**
 * Throws unless the site, once the saved worktree is restored, is what the checkpoint was made from. Returns whether
 * that needs restoring: a checkout that matches already may hold later edits than were saved.
 */
export async function requireSameGround(
  site: Site,
  state: State,
  restoring: Restoring,
  control: Control,
): Promise<boolean> {
  const needsEdits = state.source !== null && (await compareSource(site, state, restoring, control))
  if (!state.inputs) return needsEdits
  const {paths, digest} = state.inputs
  const contents = new Map([
    ...(await site.inputs(paths, restoring.ignored, control)),
    ...(needsEdits ? restoring.saved : []),
  ])
  for (const path of needsEdits ? paths.map(toRaw) : []) {
    // An input that is a link counts by what it points to, and that may be among the edits.
    const target = ifPresent(() => realPath(joinRaw(toRaw(site.root), path)))
    const edited = target && restoring.saved.get(relative(toRaw(site.root), target))
    if (edited) contents.set(path, edited)
  }
  const present = selectContents(contents, (path) => contents.get(path)!.type !== 'deleted')
  if (inputsDigest(present, paths, state.outputs ?? []) === digest) return needsEdits
  throw stale('inputs', `The inputs (${paths.join(', ')}) differ from the checkpoint's`)
}

async function compareSource(
  site: Site,
  state: State,
  {saved, outputs, ignored}: Restoring,
  control: Control,
): Promise<boolean> {
  const recorded = state.source!
  const {identity, changes, tracks} = await site.source(ignored, control)
  if (!identity) throw stale('source', `The checkpoint was made in a Git checkout, and ${site.root} is not one`)
  if (!changes || recorded.digest === 'unknown' || recorded.scheme !== identity.scheme) {
    throw stale('source', `The source of ${changes ? 'the checkpoint' : site.root} is unknown, so it matches nothing`)
  }
  if (identity.commit !== recorded.commit) {
    throw stale(
      'source',
      `The checkpoint is for commit ${recorded.commit ?? '(none)'}, and ${site.root} is at ${identity.commit ?? '(none)'}`,
    )
  }
  const isIn = (restored: Contents, path: string): boolean => isDeepStrictEqual(restored.get(path), changes.get(path))
  const lessOutputs = selectContents(changes, (path) => !isIn(outputs, path))
  if ([identity.digest, digestOf(lessOutputs)].includes(recorded.digest)) return false

  // A file that Git ignores here is among no changes, yet is the user's all the same. Credentials are never saved, so
  // each machine may have its own.
  const unseen = [...saved.keys()].filter((path) => !changes.has(path) && !tracks(path))
  const found = await readInputs(toRaw(site.root), unseen, () => true, control)
  const edit =
    [...lessOutputs.keys()].find((path) => !isIn(saved, path) && !isWithheldPath(path)) ??
    unseen.find((path) => found.has(path) && !isDeepStrictEqual(found.get(path), saved.get(path)))
  if (edit !== undefined) throw stale('local-edits', `${site.root} has edits of its own, such as ${toText(edit)}`)
  if (!state.worktree) {
    if (recorded.digest === null || digestOf(new Map([...lessOutputs, ...outputs])) === recorded.digest) return false
    throw stale('source', 'The checkpoint was made with uncommitted edits that were not saved with --worktree')
  }
  if ((state.worktree.digest ?? null) === recorded.digest) return true
  throw new SfaError('stale', 'The checkpoint was made with later edits than --worktree last saved', {
    details: {reason: 'source', edits: state.worktree.edits ?? null},
    hint: 'Nothing was written. `sfa pull TASK/worktree . --overwrite` restores the edits that were saved.',
  })
}

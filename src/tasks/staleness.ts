import {isDeepStrictEqual} from 'node:util'
import {SfaError} from '../format/error.js'
import type {Control} from '../repository/control.js'
import {toText} from '../repository/paths.js'
import {type Contents, digestOf, selectContents} from '../source/content.js'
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

/** Throws unless the site, once the saved worktree is restored, is what the checkpoint was made from. */
export async function requireSameGround(
  site: Site,
  state: State,
  restoring: Restoring,
  control: Control,
): Promise<void> {
  if (state.source) await requireSameSource(site, state, restoring, control)
  if (!state.inputs) return
  const {paths, digest} = state.inputs
  const contents = new Map([...(await site.inputs(paths, restoring.ignored, control)), ...restoring.saved])
  const present = selectContents(contents, (path) => contents.get(path)!.type !== 'deleted')
  if (inputsDigest(present, paths, state.outputs ?? []) !== digest)
    throw stale('inputs', `The inputs (${paths.join(', ')}) differ from the checkpoint's`)
}

async function requireSameSource(
  site: Site,
  state: State,
  {saved, outputs, ignored}: Restoring,
  control: Control,
): Promise<void> {
  const recorded = state.source!
  const {identity, changes} = await site.source(ignored, control)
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
  if (identity.digest === recorded.digest) return

  const isRestored = (path: string): boolean =>
    [saved, outputs].some((each) => isDeepStrictEqual(each.get(path), changes.get(path)))
  const own = selectContents(changes, (path) => !isRestored(path))
  // Credentials are never saved, so each machine may have its own.
  const edit = [...own.keys()].find((path) => !isWithheldPath(path))
  if (own.size > 0 && digestOf(own) === recorded.digest) return
  if (edit !== undefined) throw stale('local-edits', `${site.root} has edits of its own, such as ${toText(edit)}`)
  if (state.worktree || recorded.digest === null || digestOf(new Map([...own, ...outputs])) === recorded.digest) return
  throw stale('source', 'The checkpoint was made with uncommitted edits that were not saved with --worktree')
}

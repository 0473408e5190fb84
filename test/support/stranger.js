import {execFileSync} from 'node:child_process'

const UID = 54_321
export const isRoot = process.getuid() === 0

/**
 * Hands the workspace to a uid that permissions bind and that has no passwd entry, and returns the options that run the
 * CLI as it. Any user but root is bound already. The checkout and Node must be readable by everyone.
 */
export function asStranger(w) {
  if (!isRoot) return {}
  execFileSync('chown', ['-hR', `${UID}:${UID}`, w.path()])
  return {uid: UID, gid: UID}
}

function strangerCanRun() {
  try {
    execFileSync(process.execPath, [import.meta.filename], {uid: UID, gid: UID, stdio: 'ignore'})
    return true
  } catch {
    return false
  }
}

/** Why the CLI cannot be run as another user here, or false. */
export const noStranger = isRoot && !strangerCanRun() && 'only root can read Node or the checkout'

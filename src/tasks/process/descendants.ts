// Follows the processes that a command starts.
import {closeSync, openSync} from 'node:fs'
import {ifPossible} from '../../base/error.js'
import {randomHex} from '../../compute/hash.js'
import type {RawPath} from '../../format/objects/tree.js'
import {toRaw} from '../../platform/paths.js'
import {withScratch} from '../../platform/scratch.js'
import {join} from '../../platform/system/path.js'
import {type Processes, processes} from '../../platform/system/processes.js'

export function isInOwnGroup(pid: number): boolean {
  const {statusOf} = processes.list()
  return statusOf(pid)?.group === statusOf(process.pid)?.group
}

export function killAll(pids: readonly number[], signal: NodeJS.Signals): void {
  for (const pid of pids) ifPossible(() => process.kill(pid, signal))
}

/** The variable that marks a command's processes, with a value of that command's own. */
export const MARK = 'SFA_COMMAND_ID'

/**
 * What a command's processes inherit, and no others have: a value of `MARK`, and a descriptor of an empty file. It takes
 * both, since some programs start others without their variables or their descriptors, and macOS hides some programs' variables.
 */
export interface Mark {
  value: string
  path: RawPath
  fd: number
}

export const withMark = <T>(use: (mark: Mark) => Promise<T>): Promise<T> =>
  withScratch((directory) => {
    const path = join(directory, 'command')
    const fd = openSync(path, 'wx')
    return use({value: randomHex(16), path: toRaw(path), fd}).finally(() => closeSync(fd))
  })

/** A process and its descendants. One whose parent has ended is among them if `living` has met it, or if it has the mark. */
export class Descendants {
  #isMember: Map<number, boolean>
  readonly #mark: Mark
  readonly #system: Processes

  constructor(pid: number, mark: Mark, system = processes) {
    this.#mark = mark
    this.#system = system
    this.#isMember = new Map([[pid, true]])
  }

  living(): number[] {
    const [system, known, {value, path}] = [this.#system, this.#isMember, this.#mark]
    const {pids, statusOf} = system.list()
    const all = pids()
    const parents = new Map(all.filter((pid) => !known.has(pid)).map((pid) => [pid, statusOf(pid)?.parent]))
    const isMember = (pid: number | undefined): boolean =>
      Boolean(pid) && (known.get(pid!) ?? isMember(parents.get(pid!)))
    // sfa has the descriptor too.
    const strangers = [...parents.keys()].filter((pid) => !isMember(pid) && pid !== process.pid)
    for (const pid of [...system.withVariable(strangers, `${MARK}=${value}`), ...system.writersOf(strangers, path)])
      known.set(pid, true)
    // Ids that are no longer in use are forgotten, since other processes will get them.
    this.#isMember = new Map(all.map((pid) => [pid, isMember(pid)]))
    return all.filter((pid) => this.#isMember.get(pid) && statusOf(pid))
  }
}

// The machine's processes and the files that they write: from /proc on Linux, and from `ps` and `lsof` on macOS.
import {spawnSync} from 'node:child_process'
import {constants, lstatSync, readdirSync, readFileSync, readlinkSync} from 'node:fs'
import {ifPossible} from '../../base/error.js'
import type {RawPath} from '../../format/objects/tree.js'
import {IS_LINUX} from './proc.js'

interface ProcessList {
  pids: () => number[]
  /** Undefined for a process that has ended, even if nobody has waited for it. */
  statusOf: (pid: number) => {parent: number; group: number} | undefined
}

export interface Processes {
  /** The processes that this one can see and signal. */
  list: () => ProcessList
  /** Those of these processes that were started with this `NAME=VALUE`. macOS does not tell of its own programs, such as /bin/sh. */
  withVariable: (pids: readonly number[], assignment: string) => number[]
  /** Those of these processes that have this file open for writing. */
  writersOf: (pids: readonly number[], path: RawPath) => number[]
  /** The wanted files that these processes, or any, have open for writing. */
  writtenFiles: (isWanted: (path: RawPath) => boolean, pids?: readonly number[]) => RawPath[]
}

/** A line of /proc/PID/maps for a file that is mapped shared and writable. That outlasts the file's descriptor. */
const WRITABLE_MAPPING = /^\S+ .w.s \S+ \S+ \S+ +(\/.*)$/gm

const allInProc = (): number[] => (ifPossible(() => readdirSync('/proc')) ?? []).map(Number).filter(Boolean)

/** Any reading fails if the process has ended meanwhile, or is another user's. */
const FROM_PROC: Processes = {
  list: () => ({
    // The /proc of another PID namespace has other processes under these ids.
    pids: () => (ifPossible(() => readlinkSync('/proc/self')) === String(process.pid) ? allInProc() : []),
    statusOf(pid) {
      const stat = ifPossible(() => readFileSync(`/proc/${pid}/stat`, 'latin1'))
      // The program's name comes first, in parentheses, and may hold any character.
      const [state, parent, group] = stat?.slice(stat.lastIndexOf(')') + 2).split(' ') ?? []
      return state === undefined || state === 'Z' ? undefined : {parent: Number(parent), group: Number(group)}
    },
  }),
  withVariable: (pids, assignment) =>
    pids.filter((pid) => ifPossible(() => readFileSync(`/proc/${pid}/environ`).includes(assignment))),
  writersOf: (pids, path) => pids.filter((pid) => FROM_PROC.writtenFiles((each) => each === path, [pid]).length > 0),
  writtenFiles(isWanted, pids = allInProc()) {
    const counts = (path: RawPath | undefined): path is RawPath =>
      path !== undefined && isWanted(path) && !path.endsWith(' (deleted)')
    const found: RawPath[] = []
    for (const pid of pids) {
      for (const fd of ifPossible(() => readdirSync(`/proc/${pid}/fd`)) ?? []) {
        const link = `/proc/${pid}/fd/${fd}`
        const path = ifPossible(() => readlinkSync(link, 'latin1'))
        // The link's own mode says how the file was opened.
        if (counts(path) && ifPossible(() => lstatSync(link).mode & constants.S_IWUSR)) found.push(path)
      }
      const maps = ifPossible(() => readFileSync(`/proc/${pid}/maps`, 'latin1')) ?? ''
      for (const [, path] of maps.matchAll(WRITABLE_MAPPING)) if (counts(path)) found.push(path)
    }
    return found
  },
}

function runTool(program: string, ...args: string[]): {output: string; pid: number} {
  const env = {PATH: '/usr/bin:/bin:/usr/sbin:/sbin', LC_ALL: 'C'}
  const {stdout, error, pid} = spawnSync(program, args, {env, encoding: 'latin1', maxBuffer: Infinity})
  return {output: error ? '' : stdout, pid}
}

function writtenByLsof(pids?: readonly number[]): Array<{pid: number; files: RawPath[]}> {
  if (pids?.length === 0) return []
  // A process has a line for its id. Each of its files has one for its access, which is `w` or `u` if it may be written,
  // and then one for its name.
  const {output} = runTool('lsof', '-n', '-P', '-w', '-Fan', ...(pids ? ['-p', pids.join()] : []))
  const unescape = (name: string): RawPath =>
    name.replace(/\\(?:x([\da-f]{2})|\\)/g, (_, hex?: string) => (hex ? String.fromCharCode(parseInt(hex, 16)) : '\\'))
  return output
    .split(/^p/m)
    .slice(1)
    .map((lines) => ({
      pid: parseInt(lines),
      files: Array.from(lines.matchAll(/^a[wu]\nn(.*)$/gm), ([, name]) => unescape(name!)),
    }))
}

/** @tested */
export const FROM_TOOLS: Processes = {
  list() {
    const ps = runTool('ps', '-A', ...['pid=', 'ppid=', 'pgid=', 'stat='].flatMap((column) => ['-o', column]))
    const rows = ps.output.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z ]/gm)
    const statuses = new Map(Array.from(rows, ([, pid, parent, group]) => [+pid!, {parent: +parent!, group: +group!}]))
    statuses.delete(ps.pid)
    return {pids: () => [...statuses.keys()], statusOf: (pid) => statuses.get(pid)}
  },
  withVariable(pids, assignment) {
    if (pids.length === 0) return []
    // Both options add the environment to the command. Apple's `ps` takes `-e` for `-A`, and others lack `-E`.
    const option = process.platform === 'darwin' ? '-E' : 'e'
    const {output} = runTool('ps', option, '-ww', '-o', 'pid=', '-o', 'command=', '-p', pids.join())
    return output.split('\n').flatMap((row) => (row.includes(assignment) ? parseInt(row) : []))
  },
  writersOf: (pids, path) => writtenByLsof(pids).flatMap(({pid, files}) => (files.includes(path) ? pid : [])),
  writtenFiles: (isWanted, pids) => writtenByLsof(pids).flatMap(({files}) => files.filter(isWanted)),
}

export const processes = IS_LINUX ? FROM_PROC : FROM_TOOLS

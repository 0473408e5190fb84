// Linux's /proc. On Windows that path means a directory of the current drive, which any user may create.
import {existsSync, readFileSync, readlinkSync} from 'node:fs'
import {hasCode} from '../../base/error.js'

export const IS_LINUX = process.platform === 'linux'

/** Where one of this process's links in /proc leads, such as `fd/1`. Undefined on a machine without /proc. */
export function ownProcLink(name: string, encoding: BufferEncoding = 'utf8'): string | undefined {
  try {
    return IS_LINUX ? readlinkSync(`/proc/self/${name}`, encoding) : undefined
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) return undefined
    throw error
  }
}

/** One of the limits that `ulimit` sets. It is Infinity if there is none, or if the system does not say. */
export function processLimit(name: 'address space' | 'open files'): number {
  const limits = IS_LINUX && existsSync('/proc/self/limits') ? readFileSync('/proc/self/limits', 'latin1') : ''
  return Number(new RegExp(`^Max ${name} +(\\d+)`, 'm').exec(limits)?.[1] ?? Infinity)
}

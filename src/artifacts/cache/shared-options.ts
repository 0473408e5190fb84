import type {LimitOptions} from '../../files/limits.js'
import type {ThreadOptions} from '../../files/threads/pool.js'
import {type Control, controlOf} from '../../platform/control.js'

type SharedOptions = Control & LimitOptions & ThreadOptions

/** The options that saving a cache hands on to its push, and restoring one to its pull. */
export function sharedOptionsOf(options: SharedOptions): SharedOptions {
  const {threads, maxEntries, maxDepth, maxPathBytes, maxFileBytes} = options
  return {...controlOf(options), threads, maxEntries, maxDepth, maxPathBytes, maxFileBytes}
}

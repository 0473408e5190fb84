import {processLimit} from './system/proc.js'

/** Node and the index's map reserve 2.6 GB during a large push, and each further thread 0.7 GB. */
export const LEAST_ADDRESS_SPACE = 3e9
const PER_THREAD = 1e9

/** The bytes of address space that this process may reserve, as `ulimit -v` sets them. Only Linux enforces that. */
export const addressSpaceLimit = (): number => processLimit('address space')

/** How many threads fit in the address space. V8 ends the whole process if it cannot start one. */
export const threadsThatFit = (): number =>
  Math.max(1, Math.floor((addressSpaceLimit() - LEAST_ADDRESS_SPACE) / PER_THREAD))

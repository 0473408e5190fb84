import {setImmediate} from 'node:timers/promises'

let last = Promise.resolve()

/**
 * Waits for a turn of the event loop that no other bulk work has. Transfers take one for each megabyte or so, and a small
 * request therefore waits for one such step, however many transfers there are.
 */
export const ownTurn = (): Promise<void> => (last = last.then(() => setImmediate()))

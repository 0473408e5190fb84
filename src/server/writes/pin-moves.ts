// The server keeps the log of each pin itself, so that no client can leave a move out of it, or pass for another token.
import {keepEarlier} from '../../artifacts/names/earlier-targets.js'
import {logged, MAX_MOVER_LENGTH, parseMoves, PIN_LOGS} from '../../artifacts/names/pin-log.js'
import {PINS, positionOf, readPin} from '../../artifacts/names/pin-refs.js'
import {identify, parseVersion} from '../../artifacts/names/version-ref.js'
import {Draft} from '../../repository/draft.js'
import type {Repository} from '../../repository/repository.js'
import type {RefChange} from '../../repository/transaction.js'
import type {Token} from '../access/tokens.js'

/** Parts a client's changes from the logs that it has planned. Of those, only who it says that it is counts. */
export function withoutLogs(asked: readonly RefChange[]): {changes: RefChange[]; by: string | undefined} {
  const log = asked.findLast(({key}) => key.startsWith(PIN_LOGS))
  const by = parseMoves(log && {key: log.key, generation: 0, content: log.content}).at(-1)?.by
  return {changes: asked.filter(({key}) => !key.startsWith(PIN_LOGS)), by: by?.slice(0, MAX_MOVER_LENGTH)}
}

/** Adds the logs to changes that are permitted. A token that may delete nothing has each earlier target kept first. */
export async function withLogs(
  store: Repository,
  changes: readonly RefChange[],
  token: Token,
  by?: string,
): Promise<RefChange[]> {
  const draft = new Draft(store)
  for (const swap of changes) {
    const {key, content} = swap
    if (!key.startsWith(PINS)) {
      draft.add([swap])
      continue
    }
    const pin = await readPin(draft, key.slice(PINS.length))
    const target = content && identify(parseVersion({key, generation: 0, content}))
    if (pin.target && pin.target.id !== target?.id && !token.admin) await keepEarlier(store, pin.label, pin.target, {})
    const log = await draft.readRef(PIN_LOGS + pin.label)
    draft.add(await logged(draft, log, positionOf(pin), {swap, target, mover: {by, token: token.id}}))
  }
  return draft.changes
}

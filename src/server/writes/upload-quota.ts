import {SfaError} from '../../base/error.js'
import type {Control} from '../../platform/control.js'
import type {Repository} from '../../repository/repository.js'
import {charge, type Token} from '../access/tokens.js'

interface Account {
  committed: number
  /** In writes that are still open. It is counted only in memory, so it ends with them, or with the server. */
  uncommitted: number
  /** Committed, and yet to be added to the token's ref. */
  unsaved: number
  saving: Promise<void>
}

/** Counts what each token uploads, and holds it to its `maxBytes`. */
export class UploadQuota {
  readonly #store: Repository
  readonly #control: Control
  readonly #accounts = new Map<string, Account>()

  constructor(store: Repository, control: Control) {
    this.#store = store
    this.#control = control
  }

  /** Counts an upload, or refuses it. What is open at one time is also held to `maxStored`, since it takes the disk too. */
  reserve(token: Token, bytes: number): void {
    const account = this.#accountOf(token)
    const {maxBytes, maxStored = Infinity} = token
    if (maxBytes !== null && account.committed + account.uncommitted + bytes > maxBytes) {
      throw new SfaError('limit-exceeded', `This upload would take the token past its quota of ${maxBytes} bytes`, {
        details: {maxBytes},
      })
    }
    if (account.uncommitted + bytes > maxStored) throw storesTooMuch(maxStored)
    account.uncommitted += bytes
  }

  release(token: Token, bytes: number): void {
    const account = this.#accountOf(token)
    account.uncommitted -= bytes
    if (token.oidc && account.uncommitted === 0) this.#accounts.delete(token.id)
  }

  /** Charges reserved bytes for good. The writes that end together share one change of the token's ref. */
  async commit(token: Token, bytes: number): Promise<void> {
    this.release(token, bytes)
    if (token.oidc || bytes === 0) return
    const account = this.#accountOf(token)
    account.committed += bytes
    account.unsaved += bytes
    await (account.saving = account.saving.then(() => this.#save(token.id, account)))
  }

  /** The write is durable by now, so a failure here is not the client's. The next charge makes up for it. */
  async #save(id: string, account: Account): Promise<void> {
    const bytes = account.unsaved
    try {
      await charge(this.#store, id, bytes)
      account.unsaved -= bytes
    } catch (error) {
      this.#control.onWarning?.(`An upload of the token ${id} is not yet counted: ${(error as Error).message}`)
    }
  }

  #accountOf({id, usedBytes}: Token): Account {
    const account = this.#accounts.get(id) ?? {committed: 0, uncommitted: 0, unsaved: 0, saving: Promise.resolve()}
    account.committed = Math.max(account.committed, usedBytes)
    this.#accounts.set(id, account)
    return account
  }
}

export const storesTooMuch = (maxStored: number): SfaError =>
  new SfaError('limit-exceeded', `With this, the token would hold more than its limit of ${maxStored} bytes`, {
    details: {maxStored},
    hint: 'There is room again once an admin or gc removes some of its versions or ended tasks. The log of a phase counts too, unless it runs with --no-log.',
  })

import {PINS} from '../../artifacts/names/pin-refs.js'
import {kindOf, SHARES, TOKENS} from '../../artifacts/names/ref-kinds.js'
import {SfaError} from '../../base/error.js'
import {Glob} from '../../base/glob.js'
import {formatDuration} from '../../base/units.js'
import type {LiveRef} from '../../format/storage/ref.js'
import {nameTerms, type Query} from '../../format/storage/search-terms.js'
import {type Token} from './tokens.js'

/** A client reads the server's clock only to a few seconds. */
const CLOCK_SLACK_MS = 60_000
/** A search for each of more globs than this is slower than one for all names. */
const MOST_SEARCHED_GLOBS = 16

const subjectOf = (key: string): string | undefined => kindOf(key)?.subjectOf?.(key)

/** What one token may do with refs. */
export class Scope {
  readonly token: Token
  readonly #read: Glob[]
  readonly #write: Glob[]
  readonly #move: Glob[]

  constructor(token: Token) {
    this.token = token
    const compile = (globs: string[]): Glob[] => globs.map((glob) => new Glob(glob, {stored: true}))
    this.#move = compile(token.movePin)
    this.#read = [...compile(token.read), ...this.#move]
    this.#write = [...compile(token.write), ...this.#move]
  }

  /** A query that every version meets which it may list. */
  get readable(): Query {
    const globs = this.token.read.filter((glob) => !/^(pin|task)\//.test(glob))
    return this.token.admin || globs.length > MOST_SEARCHED_GLOBS ? [[]] : globs.map(nameTerms)
  }

  /** Whether there is any pin that it may make. */
  get mayPin(): boolean {
    return (
      this.token.admin || (this.token.maxTtl === undefined && this.#write.some((glob) => glob.mayMatchBelow('pin')))
    )
  }

  mayRead(key: string): boolean {
    return this.#covers(this.#read, key)
  }

  /** Whether it may list the ref and read the objects that it reaches. A shared result goes with its task or its artifact. */
  mayOpen(ref: LiveRef): boolean {
    const {readWith, alsoNeeds} = kindOf(ref.key) ?? {}
    if (alsoNeeds && !this.mayRead(alsoNeeds(ref))) return false
    return this.mayRead(ref.key) || (readWith?.(ref) ?? []).some((key) => this.mayRead(key))
  }

  requireWrite(key: string): void {
    if (!this.#covers(this.#write, key)) throw this.refusal('write', key)
    if (key.startsWith(PINS) && this.token.maxTtl !== undefined)
      throw new SfaError(
        'unauthorized',
        `This token may not pin, since it keeps nothing for more than ${formatDuration(this.token.maxTtl)}`,
      )
  }

  requireLife({expiresAt}: {expiresAt: string | null}): void {
    const {maxTtl} = this.token
    if (maxTtl === undefined || Date.parse(expiresAt ?? '') <= Date.now() + maxTtl + CLOCK_SLACK_MS) return
    const most = formatDuration(maxTtl)
    throw new SfaError('unauthorized', `This token may keep nothing for more than ${most}`, {
      hint: `Pass --ttl ${most}, or upgrade sfa, which then does so.`,
    })
  }

  requireMove(key: string): void {
    if (this.#covers(this.#move, key)) return
    throw new SfaError('unauthorized', 'Moving a pin needs an admin token, or one that was made with --move-pin for it')
  }

  /** Whether it may read the ref itself, as a writer must in order to find the next version number. */
  maySee(key: string): boolean {
    return this.mayRead(key) || this.#covers(this.#write, key)
  }

  requireSee(action: 'read' | 'write', key: string): void {
    if (!this.maySee(key)) throw this.refusal(action, key)
  }

  refusal(action: 'read' | 'write', key: string): SfaError {
    const subject = subjectOf(key)
    return subject === undefined
      ? needsAdmin(`${action === 'read' ? 'Reading' : 'Changing'} ${key}`)
      : new SfaError('unauthorized', `This token may not ${action} ${subject}`)
  }

  requireAdmin(action: string): void {
    if (!this.token.admin) throw needsAdmin(action)
  }

  #covers(globs: readonly Glob[], key: string): boolean {
    if (this.token.admin) return !key.startsWith(TOKENS) && !key.startsWith(SHARES)
    const subject = subjectOf(key)
    return subject !== undefined && globs.some((glob) => glob.matches(subject))
  }
}

export function needsAdmin(action: string): SfaError {
  return new SfaError('unauthorized', `${action} needs an admin token`)
}

// Access tokens. Each is a ref in the served store, with the token's hash, rights and quota.
import {randomBytes, timingSafeEqual} from 'node:crypto'
import * as v from 'valibot'
import {PINS} from '../../artifacts/names/pin-refs.js'
import {HOLDINGS, TOKENS} from '../../artifacts/names/ref-kinds.js'
import {SfaError} from '../../base/error.js'
import {Glob, NOT_A_LIST} from '../../base/glob.js'
import {requireCount, requireDuration} from '../../base/units.js'
import {randomHex, sha256} from '../../compute/hash.js'
import {checked, countSchema, idSchema, timeSchema} from '../../format/json.js'
import {isLive, type LiveRef} from '../../format/storage/ref.js'
import {type Control, throwIfAborted} from '../../platform/control.js'
import {toArray} from '../../platform/pipeline.js'
import type {RefReader, Repository} from '../../repository/repository.js'
import type {RefChange} from '../../repository/transaction.js'
import {updateRefs} from '../../repository/update-refs.js'

const TOKEN = /^sfa_([0-9a-f]{12})_[\w-]{43}$/
/** A share link has the alias `shared-by/TOKEN/ID`. */
export const SHARED_BY = 'shared-by/'

const tokenSchema = v.object({
  id: v.string(),
  /** The token has 256 random bits, so a plain hash is enough. */
  sha256: idSchema,
  read: v.array(v.string()),
  write: v.array(v.string()),
  movePin: v.optional(v.array(v.string())),
  admin: v.boolean(),
  createdAt: timeSchema,
  expiresAt: v.nullable(timeSchema),
  maxBytes: v.nullable(countSchema),
  usedBytes: countSchema,
  maxTtl: v.optional(countSchema),
  maxStored: v.optional(countSchema),
})

type StoredToken = v.InferOutput<typeof tokenSchema>

export interface Token {
  /** Names the token without revealing it. */
  id: string
  /** Globs of names, `pin/LABEL` and `task/TASK`. */
  read: string[]
  write: string[]
  /** Globs of `pin/LABEL`. */
  movePin: string[]
  admin: boolean
  createdAt: string
  expiresAt: string | null
  /** How much it may upload in all, and how much it has. */
  maxBytes: number | null
  usedBytes: number
  /** Only if it has these limits: the longest life that it may give a version, in milliseconds, and how much it may hold. */
  maxTtl?: number
  maxStored?: number
  /** @internal Only for an OIDC token: the id of the rule that admitted it, and its `sub` claim. */
  oidc?: {rule: string; subject: string}
}

export interface TokenOptions extends Control {
  read?: readonly string[]
  write?: readonly string[]
  /** Globs of the pins, with or without `pin/`, that it may read, make and move to what it may read. It removes none. */
  movePin?: readonly string[]
  /** May read and write everything, remove versions, move and remove pins, set retention and run gc. */
  admin?: boolean
  /** Milliseconds until it expires. */
  ttl?: number
  maxBytes?: number
  /** The longest that what it stores may live, in milliseconds. */
  maxTtl?: number
  /** How many stored bytes its versions and tasks may need at any one time. */
  maxStored?: number
}

const parse = (ref: LiveRef): StoredToken => checked(tokenSchema, ref.content.value, `The ref ${ref.key}`)

function describe(token: Omit<StoredToken, 'sha256'>): Token {
  const {id, read, write, movePin = [], admin, createdAt, expiresAt, maxBytes, usedBytes} = token
  return {id, read, write, movePin, admin, createdAt, expiresAt, maxBytes, usedBytes, ...limitsOf(token)}
}

type Limits = Pick<Token, 'maxTtl' | 'maxStored'>

const limitsOf = ({maxTtl, maxStored}: Limits): Limits => ({
  ...(maxTtl !== undefined && {maxTtl}),
  ...(maxStored !== undefined && {maxStored}),
})

/** A server that predates the limits would ignore them. A token that has any is hashed otherwise, so that it refuses the token. */
const hashOf = (token: string, limits: Limits): string =>
  sha256(Buffer.from((limits.maxTtl ?? limits.maxStored) === undefined ? token : `limited ${token}`))

function saveChange(value: StoredToken, expect: number): RefChange {
  return {key: TOKENS + value.id, expect, content: {value, roots: [], aliases: []}}
}

function requireStore(repository: Repository): void {
  if (!repository.local) throw new SfaError('usage', 'Only a local store can be served, and have tokens')
}

export async function createToken(store: Repository, options: TokenOptions): Promise<Token & {token: string}> {
  const {read = [], write = [], admin = false, ttl, maxBytes} = options
  requireStore(store)
  requireDuration('--ttl', ttl)
  requireCount('--max-bytes', maxBytes)
  requireDuration('--max-ttl', options.maxTtl)
  requireCount('--max-stored', options.maxStored)
  if (options.maxTtl === 0) throw new SfaError('usage', '--max-ttl must be more than 0')
  if (options.maxTtl !== undefined && (admin || options.movePin?.length))
    throw new SfaError('usage', '--max-ttl cannot go with --admin or --move-pin, since a pin never expires')
  const globs = [...read, ...write, ...(options.movePin ?? [])].map((glob) => new Glob(glob))
  const movePin = (options.movePin ?? []).map((glob) => (glob.startsWith(PINS) ? glob : PINS + glob))
  if (globs.length === 0 && !admin) throw new SfaError('usage', 'A token needs --read, --write, --move-pin or --admin')
  if (movePin.length > 0 && read.length === 0 && !admin)
    options.onWarning?.('A pin can be moved only to a name that the token may read, so this token needs --read too.')
  for (const {source} of globs.filter(({listed}) => listed.length > 0))
    options.onWarning?.(`The pattern "${source}" matches only names with a comma. ${NOT_A_LIST}`)
  return updateRefs(store, options, () => {
    const id = randomHex(6)
    const token = `sfa_${id}_${randomBytes(32).toString('base64url')}`
    const createdAt = new Date().toISOString()
    const expiresAt = ttl === undefined ? null : new Date(Date.now() + ttl).toISOString()
    const rights = {read: [...read], write: [...write], movePin, admin}
    const info = {id, ...rights, createdAt, expiresAt, maxBytes: maxBytes ?? null, usedBytes: 0, ...limitsOf(options)}
    const changes = [saveChange({...info, sha256: hashOf(token, info)}, 0)]
    return Promise.resolve({changes, result: {token, ...info}})
  })
}

export async function listTokens(store: Repository, {signal}: Control = {}): Promise<{tokens: Token[]}> {
  requireStore(store)
  throwIfAborted(signal)
  const tokens = (await toArray(store.listRefs(TOKENS))).map((ref) => describe(parse(ref)))
  return {tokens: tokens.sort((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt))}
}

/** Takes a token's id, or the token itself. */
export async function revokeToken(store: Repository, given: string, control: Control = {}): Promise<Token> {
  requireStore(store)
  return updateRefs(store, control, async () => {
    const ref = await store.readRef(TOKENS + (TOKEN.exec(given)?.[1] ?? given))
    if (!isLive(ref))
      throw new SfaError('not-found', `${store.location} has no such token`, {hint: '`sfa token list` shows the ids.'})
    const token = describe(parse(ref))
    const refs = [
      ref,
      ...(await toArray(store.listRefs(`${HOLDINGS}${token.id}/`))),
      ...(await toArray(store.findRefs(`${SHARED_BY}${token.id}/`))),
    ]
    return {changes: refs.map(({key, generation}) => ({key, expect: generation, content: null})), result: token}
  })
}

export const refuseToken = (message: string): SfaError =>
  new SfaError('unauthorized', message, {
    details: {status: 401},
    hint: 'Set SFA_TOKEN to a token from `sfa token create`.',
  })

const hasExpired = ({expiresAt}: Pick<Token, 'expiresAt'>): boolean =>
  expiresAt !== null && Date.parse(expiresAt) <= Date.now()

/** Reads the store every time, so that a revocation holds from the next request on. */
export async function checkToken(store: RefReader, token: string): Promise<Token> {
  const id = TOKEN.exec(token)?.[1]
  if (id === undefined)
    throw refuseToken('What was sent is not a whole token: one starts with sfa_ and has 60 characters')
  const ref = await store.readRef(TOKENS + id)
  const stored = isLive(ref) ? parse(ref) : undefined
  if (!stored || !timingSafeEqual(Buffer.from(stored.sha256), Buffer.from(hashOf(token, stored))))
    throw refuseToken('The server does not know this token; it may have been revoked')
  if (hasExpired(stored)) throw refuseToken(`The token expired at ${stored.expiresAt!}`)
  return describe(stored)
}

export async function isInForce(store: RefReader, id: string): Promise<boolean> {
  const ref = await store.readRef(TOKENS + id)
  return isLive(ref) && !hasExpired(parse(ref))
}

/** Adds to what a token has uploaded. */
export function charge(store: Repository, id: string, bytes: number): Promise<void> {
  return updateRefs(store, {}, async () => {
    const ref = await store.readRef(TOKENS + id)
    if (!isLive(ref) || bytes === 0) return {changes: [], result: undefined}
    const token = parse(ref)
    return {changes: [saveChange({...token, usedBytes: token.usedBytes + bytes}, ref.generation)], result: undefined}
  })
}

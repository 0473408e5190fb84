// The wire protocol between `sfa serve` and its client. docs/serving.md describes it.
import {createHash, type Hash} from 'node:crypto'
import * as v from 'valibot'
import {type ErrorCode, EXIT_STATUS, SfaError} from '../../base/error.js'
import {sha256} from '../../compute/hash.js'
import {countSchema, idSchema, timeSchema} from '../../format/json.js'
import {
  decodePackTable,
  PACK_FOOTER_BYTES,
  type PackFrame,
  packTableLength,
  STORAGE_TYPES,
} from '../../format/storage/pack.js'
import {refSchema} from '../../format/storage/ref.js'
import {MOST_HOOKS} from '../../objects/hooks.js'
import type {FrameRead} from '../../repository/objects.js'

export const MAX_JSON_BYTES = 16 * 1024 * 1024
/** A pack is sent at 16 MiB, but one chunk list cannot be split: this admits a file of about 80 GiB. */
export const MAX_PACK_BYTES = 64 * 1024 * 1024
export const MAX_IDS = 32_768

/** The header of a reply that gives the token's longest ttl, in milliseconds, if it has one. */
export const MAX_TTL_HEADER = 'sfa-max-ttl'
/** What a server says to a call that it does not know. */
export const NO_SUCH_ROUTE = 'The server has no such route'

/** The types of record in a stream of objects. `format/type-length.ts` frames them. */
export const RECORD = {pack: 0, end: 1, error: 2, alive: 3} as const

/** The Content-Digest header of RFC 9530, by which each side notices a body that was changed on its way. */
export const contentDigest = (body: Uint8Array | Hash): string =>
  `sha-256=:${(body instanceof Uint8Array ? createHash('sha256').update(body) : body).digest('base64')}:`

/** A body without a SHA-256 is taken as it is. One that differs from it is worth sending again. */
export function requireDigest(header: string | string[] | undefined, body: Uint8Array | Hash, what: string): void {
  const [claimed] = /sha-256=:[^:]*:/.exec(String(header)) ?? []
  if (claimed !== undefined && claimed !== contentDigest(body))
    throw new SfaError('unavailable', `${what} was damaged on its way`)
}

const text = v.pipe(v.string(), v.maxLength(2048))
const ids = v.pipe(v.array(idSchema), v.maxLength(MAX_IDS))
const hooks = v.pipe(v.array(idSchema), v.maxLength(MOST_HOOKS))
const nothing = v.object({})
/** A ref, and the root that the client saw in it. */
const claims = v.array(v.object({key: text, root: v.optional(idSchema)}))
const scope = v.union([v.object({refs: claims}), v.object({write: text})])
const stored = v.object({
  type: v.picklist(STORAGE_TYPES),
  length: countSchema,
  weight: v.number(),
  sharedFrame: v.optional(v.object({key: text, length: countSchema})),
})
const collecting = v.object({
  compact: v.optional(v.boolean()),
  maxBytes: v.optional(countSchema),
  pretend: v.optional(v.array(text)),
  newestFirst: v.optional(v.array(text)),
})
const change = v.object({
  key: text,
  expect: v.union([countSchema, v.literal('any')]),
  content: refSchema.entries.content,
})
const share = v.object({id: text, name: text, version: countSchema, path: v.string(), expiresAt: timeSchema})
const page = v.object({refs: v.array(refSchema), next: v.nullable(text)})

/** The calls under `/v1/`: each is a POST of JSON, answered by `{result}` or `{error}`. */
export const CALLS = {
  identify: [nothing, v.nullable(text)],
  'refs/read': [v.object({key: text}), v.nullable(refSchema)],
  'refs/alias': [v.object({alias: text}), v.nullable(refSchema)],
  'refs/list': [v.object({prefix: text, after: v.optional(text)}), page],
  'refs/find': [v.object({prefix: text, after: v.optional(text)}), page],
  'refs/damaged': [v.object({key: text}), v.boolean()],
  'refs/similar': [v.object({hooks}), v.array(v.object({ref: refSchema, sharedHooks: countSchema}))],
  'objects/find': [v.object({scope, ids}), v.array(v.nullable(stored))],
  'writes/begin': [
    v.object({
      bases: claims,
      subject: v.optional(idSchema),
      resume: v.optional(v.boolean()),
      keys: v.optional(v.array(text)),
      hooks: v.optional(hooks),
    }),
    text,
  ],
  'writes/missing': [v.object({write: text, ids}), ids],
  'writes/flush': [v.object({write: text}), v.null()],
  'writes/commit': [v.object({write: text, attempt: countSchema, changes: v.array(change)}), v.boolean()],
  'writes/close': [v.object({write: text}), v.null()],
  /** `link` is relative to the server's address. */
  'shares/create': [
    v.object({ref: text, path: v.string(), ttl: countSchema}),
    v.object({...share.entries, link: v.string()}),
  ],
  'shares/remove': [v.object({id: text}), share],
  'shares/list': [nothing, v.array(share)],
  collect: [collecting, countSchema],
  'collect/aggressive': [collecting, v.object({freedBytes: countSchema, warnings: v.array(v.string())})],
  inspect: [nothing, v.array(v.object({file: v.string(), message: v.string()}))],
  usage: [nothing, v.object({packs: countSchema, packBytes: countSchema, overheadBytes: countSchema})],
} as const

export const readObjectsSchema = v.object({scope, ids})

export type CallName = keyof typeof CALLS
export type CallInput<Name extends CallName> = v.InferOutput<(typeof CALLS)[Name][0]>
export type CallOutput<Name extends CallName> = v.InferOutput<(typeof CALLS)[Name][1]>
export type Claims = v.InferOutput<typeof claims>
export type ReadScope = v.InferOutput<typeof scope>

export const errorSchema = v.object({
  code: v.string(),
  message: v.string(),
  hint: v.nullish(v.string()),
  details: v.optional(v.record(v.string(), v.unknown())),
})

export function errorFromWire({code, message, hint, details}: v.InferOutput<typeof errorSchema>): SfaError {
  return new SfaError(Object.hasOwn(EXIT_STATUS, code) ? (code as ErrorCode) : 'io', message, {
    hint: hint ?? undefined,
    details,
  })
}

/** A pack that was received, in memory or in a file. */
export interface ReceivedPack {
  size: number
  read(offset: number, length: number): Uint8Array
}

export function tableOf(pack: ReceivedPack): PackFrame[] {
  const tail = (length: number): Uint8Array => pack.read(Math.max(0, pack.size - length), Math.min(length, pack.size))
  return decodePackTable(
    sha256,
    tail(packTableLength(tail(PACK_FOOTER_BYTES), pack.size, 'in transit')),
    pack.size,
    'in transit',
  )
}

export const inMemory = (pack: Uint8Array): ReceivedPack => ({
  size: pack.length,
  read: (offset, length) => pack.subarray(offset, offset + length),
})

/** The frames of a pack that is in memory. */
export function framesOf(bytes: Uint8Array): FrameRead[] {
  const pack = inMemory(bytes)
  return tableOf(pack).map(({offset, length, entries}) => ({frame: pack.read(offset, length), entries, whole: true}))
}

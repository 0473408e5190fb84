import * as v from 'valibot'
import {SfaError, unsupported} from '../../base/error.js'
import {ByteWriter} from '../bytes.js'
import type {Hash} from '../id.js'
import {checked, countSchema, encodeJson, parseJson} from '../json.js'
import {PACK_NAME_PATTERN} from './pack.js'
import {refSchema} from './ref.js'

/** The first digits of every pack and map name of one write. */
export const PREFIX_DIGITS = 26
export const POINTER_TAG_DIGITS = 16
/** A remote's small files are read whole, so their size is bounded. A map of half a million packs fits. */
export const MAX_DOCUMENT_BYTES = 64 * 1024 * 1024
const TRAILER_BYTES = 66

const name = v.pipe(v.string(), v.regex(PACK_NAME_PATTERN))

const packSchema = v.object({
  name,
  size: countSchema,
  /** The length of its table and footer, so that one request reads them. */
  tail: countSchema,
  /** Whether the ref needs every entry, which tells gc that the pack has no dead byte. */
  full: v.boolean(),
  /** Advice: a hash of the ETag or the modification time that the pack had when it was last known to be intact. */
  stamp: v.optional(v.string()),
})

export const DOCUMENTS = {
  /** Its version is that of the remote: 2 once a pack may have wide frames. */
  format: v.object({version: v.optional(countSchema), id: v.string(), features: v.array(v.string())}),
  ref: v.pipe(
    v.object({
      ...refSchema.entries,
      map: v.nullable(name),
      /** A random tag from each of the latest writes, by which a writer that lost its reply recognises its own. */
      writes: v.array(v.string()),
      /** For each alias, the tag in the name of the file that leads here. */
      pointers: v.array(v.pipe(v.string(), v.regex(new RegExp(`^[0-9a-f]{${POINTER_TAG_DIGITS}}$`)))),
    }),
    v.check(({content, pointers}) => pointers.length === (content?.aliases.length ?? 0), 'Each alias needs a pointer'),
  ),
  /** `previous` is the ref that had the alias until `key` was about to be written. */
  alias: v.object({key: v.string(), previous: v.optional(v.string())}),
  map: v.object({packs: v.array(packSchema)}),
  /** The key of a ref that reached the entry whose id names this file. */
  hint: v.object({key: v.string()}),
  /** The packs that gc found not worth repacking, each with a hash of the names of the maps that had it then. */
  survey: v.object({packs: v.record(name, v.string())}),
  intent: v.object({reuses: v.array(name)}),
  condemnation: v.object({packs: v.array(name), maps: v.array(name)}),
}

export type DocumentKind = keyof typeof DOCUMENTS
export type Document<Kind extends DocumentKind> = v.InferOutput<(typeof DOCUMENTS)[Kind]>
export type MappedPack = v.InferOutput<typeof packSchema>

/** One line of JSON, and then a line with its SHA-256. */
export function encodeDocument<Kind extends DocumentKind>(hash: Hash, kind: Kind, body: Document<Kind>): Uint8Array {
  const json = encodeJson({sfa: kind, version: 1, ...body})
  return new ByteWriter(json.length + TRAILER_BYTES)
    .bytes(json)
    .latin1(`\n${hash(json)}\n`)
    .finish()
}

export function decodeDocument<Kind extends DocumentKind>(
  hash: Hash,
  kind: Kind,
  bytes: Uint8Array,
  what: string,
): Document<Kind> {
  const json = bytes.subarray(0, -TRAILER_BYTES)
  if (String.fromCharCode(...bytes.subarray(-TRAILER_BYTES)) !== `\n${hash(json)}\n`) {
    throw new SfaError('corrupt', `${what} is damaged: its checksum does not match`, {
      hint: 'Restore that file from a backup, or delete it to give up what it names.',
    })
  }
  const body = parseJson(json, what)
  const {version} = checked(v.object({sfa: v.literal(kind), version: countSchema}), body, what)
  if (version !== 1 && (kind !== 'format' || version !== 2)) throw unsupported(`${what} in format ${version}`)
  return checked(DOCUMENTS[kind] as v.GenericSchema<Document<Kind>>, body, what)
}

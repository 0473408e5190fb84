// A tree is the object that lists one directory, sorted by name.
import {SfaError} from '../../base/error.js'
import {ByteReader, ByteWriter} from '../bytes.js'
import {ID_BYTES, type Link, type Verified} from '../id.js'

/** A file name or path as raw bytes, one character for each, so that `<` sorts by bytes and nothing is re-encoded. */
export type RawPath = string

export const ENTRY_TYPES = ['file', 'executable', 'symlink', 'directory'] as const
export type EntryType = (typeof ENTRY_TYPES)[number]

/** Something in a directory. `size` is the length of the object that `id` names, for a directory too. */
export interface Node extends Link {
  type: EntryType
}

export interface TreeEntry extends Node {
  name: RawPath
}

const MAGIC = 'sfat'
/** Linux's PATH_MAX, which bounds both a name and a link's target. */
export const MAX_NAME_BYTES = 4096

export const isRegular = (type: EntryType): boolean => type === 'file' || type === 'executable'
export const isSafeName = (name: string): boolean => !/^\.{0,2}$|[/\0]/.test(name)

/** `entries` must be sorted by name. */
export function encodeTree(entries: readonly TreeEntry[]): Uint8Array {
  const writer = new ByteWriter(entries.length * 56 + 8).header(MAGIC)
  for (const {type, name, size, id} of entries) {
    writer.u8(ENTRY_TYPES.indexOf(type)).varint(name.length).latin1(name).varint(size).hex(id)
  }
  return writer.finish()
}

export function decodeTree(bytes: Verified): TreeEntry[] {
  const entries: TreeEntry[] = []
  visitTree(bytes, (entry) => entries.push(entry))
  return entries
}

/** Checks a tree, and gives each entry with the offset at which `entryAt` finds it again. */
export function visitTree(bytes: Verified, visit: (entry: TreeEntry, offset: number) => void): void {
  const reader = new ByteReader(bytes, 'A tree')
  reader.header(MAGIC)
  for (let previous = ''; reader.remaining > 0;) {
    const offset = bytes.length - reader.remaining
    const entry = readEntry(reader)
    if (entry.name <= previous) throw reader.invalid('its names are repeated or out of order')
    previous = entry.name
    visit(entry, offset)
  }
}

export const entryAt = (bytes: Verified, offset: number): TreeEntry =>
  readEntry(new ByteReader(bytes.subarray(offset), 'A tree'))

function readEntry(reader: ByteReader): TreeEntry {
  const type = ENTRY_TYPES[reader.u8()]
  if (type === undefined) throw reader.invalid('an entry has an unknown type')
  const length = reader.varint()
  if (length > MAX_NAME_BYTES) throw reader.invalid('a name is too long')
  const name = reader.latin1(length)
  if (!isSafeName(name)) throw new SfaError('unsafe-path', `A tree holds the unsafe name ${JSON.stringify(name)}`)
  const size = reader.varint()
  if (type === 'symlink' && (size === 0 || size > MAX_NAME_BYTES)) throw reader.invalid('a link has an absurd size')
  return {name, type, size, id: reader.hex(ID_BYTES)}
}

export function decodeLinkTarget(bytes: Verified): RawPath {
  const reader = new ByteReader(bytes, "A link's target")
  if (bytes.includes(0)) throw reader.invalid('it holds a NUL')
  return reader.latin1(bytes.length)
}

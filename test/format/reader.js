// A reader of stores that follows docs/format.md step by step. It shares only the Zstandard library with sfa.
import {createHash} from 'node:crypto'
import {readFileSync} from 'node:fs'
import {join} from 'node:path'
import {crc32} from 'node:zlib'
import * as assert from 'uvu/assert'
import {loadZstd} from '#src/compute/zstd.js'

const {decompress} = await loadZstd()

const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex')

function cursor(bytes, magic, latest = 1) {
  let at = 0
  const take = (count) => bytes.subarray(at, (at += count))
  const u8 = () => take(1)[0]
  const varint = () => {
    const byte = u8()
    return byte < 128 ? byte : byte - 128 + 128 * varint()
  }
  if (magic) assert.match(take(5).toString(), new RegExp(`^${magic}[\x01-${String.fromCharCode(latest)}]$`))
  return {take, u8, varint, id: () => take(32).toString('hex'), more: () => at < bytes.length}
}

function replay(journal, id) {
  const [packs, refs] = [new Map(), new Map()]
  let previous = ''
  const lines = journal.split('\n').slice(0, -1)
  const [header, ...records] = lines.map((line) => {
    const [json, checksum] = line.split('\t')
    assert.is(checksum, sha256(previous + json).slice(0, 16))
    previous = checksum
    return JSON.parse(json)
  })
  assert.equal([header.journal, header.store], [1, id])
  for (const record of records) {
    for (const name of record.dropped ?? []) packs.delete(name)
    for (const {name, size} of record.packs ?? []) packs.set(name, size)
    for (const {key, content} of record.refs ?? []) refs.set(key, content)
  }
  return {packs, refs}
}

function* packEntries(pack, version) {
  const start = pack.length - 36 - pack.readUInt32LE(pack.length - 36)
  assert.is(pack.toString('latin1', 0, 5), 'sfap\x01')
  assert.is(sha256(pack.subarray(start, -32)), pack.subarray(-32).toString('hex'))
  const table = cursor(pack.subarray(start, -36), 'sfap', version)
  let offset = 5
  while (table.more()) {
    const frame = pack.subarray(offset, (offset += table.varint()))
    assert.is(frame.readUInt32LE(0), crc32(frame.subarray(4)))
    const content =
      frame[4] === 0 ? frame.subarray(9) : Buffer.from(decompress(frame.subarray(9), frame.readUInt32LE(5)))
    assert.is(content.length, frame.readUInt32LE(5))
    assert.is(frame[4] === 2, frame[4] > 0 && content.length > 1_048_576)
    const entries = cursor(content)
    for (let count = table.varint(); count > 0; count--) {
      yield {type: table.u8(), bytes: entries.take(table.varint()), id: table.id(), codec: frame[4]}
    }
  }
  assert.is(offset, start)
}

function* chunksOf({id, bytes}) {
  assert.is(bytes.subarray(-64).toString('hex'), id + sha256(bytes.subarray(0, -32)))
  const rows = cursor(bytes.subarray(0, -64))
  while (rows.more()) yield {id: rows.id(), size: rows.take(4).readUInt32LE()}
}

function* attributeRows(bytes) {
  const rows = cursor(bytes, 'sfaa')
  for (let seconds = 0; rows.more();) {
    const [mode, descendants, step, microseconds] = [rows.varint(), rows.varint(), rows.varint(), rows.varint()]
    seconds += step % 2 === 0 ? step / 2 : -(step + 1) / 2
    yield {mode, descendants, seconds, microseconds}
  }
}

export function readStore(root) {
  const format = JSON.parse(readFileSync(join(root, 'format'), 'utf8'))
  assert.ok([1, 2].includes(format.version))
  const {packs, refs} = replay(readFileSync(join(root, 'journal'), 'utf8'), format.id)
  const entries = new Map()
  for (const [name, size] of packs) {
    const pack = readFileSync(join(format.packs ?? join(root, 'packs'), `${name}.pack`))
    assert.is(pack.length, size)
    for (const entry of packEntries(pack, format.version)) entries.set(entry.id, entry)
  }

  function load({id, size}) {
    const entry = entries.get(id)
    assert.is(entry.type, size > 262_144 ? 1 : 0)
    const bytes = entry.type === 0 ? entry.bytes : Buffer.concat(Array.from(chunksOf(entry), load))
    assert.equal([sha256(bytes), bytes.length], [id, size])
    return bytes
  }

  /** Everything in the artifact of the ref `key`, by path. Names are bytes, as Latin-1 text. */
  function artifact(key) {
    const record = JSON.parse(load(refs.get(key).roots[0]))
    const attributes = attributeRows(load(record.attributes))
    const found = new Map()
    const visit = (path, node) => {
      found.set(path, {type: node.type, bytes: load(node), ...attributes.next().value})
      if (node.type !== 'directory') return
      for (const tree = cursor(found.get(path).bytes, 'sfat'); tree.more();) {
        const type = ['file', 'executable', 'symlink', 'directory'][tree.u8()]
        const name = tree.take(tree.varint()).toString('latin1')
        visit(path ? `${path}/${name}` : name, {type, size: tree.varint(), id: tree.id()})
      }
    }
    visit('', record.root)
    return found
  }

  return {refs, entries, artifact, chunks: (id) => [...chunksOf(entries.get(id))]}
}

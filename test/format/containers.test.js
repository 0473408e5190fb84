import {crc32} from 'node:zlib'
import * as assert from 'uvu/assert'
import {loadZstd} from '#src/compute/zstd.js'
import {ChunkListWriter, decodeChunkList} from '#src/format/objects/chunk-list.js'
import {openFrame, writeFrameHeader} from '#src/format/storage/frame.js'
import {decodeHeader, decodeLine, encodeLine} from '#src/format/storage/journal.js'
import {decodePackTable, encodePackTable, packTableLength} from '#src/format/storage/pack.js'
import {sha256} from '../support/disk.js'
import {suite} from '../support/suite.js'
import {fails} from '../support/workspace.js'

const test = suite('decoding chunk lists, frames, pack tables and journal lines')
const ID = sha256('object')
const zstd = await loadZstd()

function refuses(what, code, decode, cases) {
  for (const [problem, input] of Object.entries(cases)) {
    test(`${what} with ${problem} is ${code}`, () => fails(code, () => decode(input)))
  }
}

async function refusesEveryFlip(bytes, decode) {
  for (let at = 0; at < bytes.length; at++) {
    for (let bit = 1; bit < 256; bit *= 2) await fails('corrupt', () => decode(bytes.with(at, bytes[at] ^ bit)))
  }
}

function chunkList(sizes, id = ID) {
  const writer = new ChunkListWriter()
  for (const size of sizes) writer.add({id: ID, size})
  return writer.finish(sha256, id)
}
const readList = (bytes) => decodeChunkList(sha256, ID, bytes)

test('a chunk list notices any flipped bit', async () => {
  const bytes = chunkList([262_144, 1])
  assert.is(readList(bytes).size, 262_145)
  await refusesEveryFlip(bytes, readList)
})
refuses('a chunk list', 'corrupt', readList, {
  'no chunk': chunkList([]),
  'an empty chunk': chunkList([262_144, 0, 1]),
  'an oversized chunk': chunkList([262_145]),
  'a total that is stored whole': chunkList([262_143, 1]),
  "another object's id": chunkList([262_144, 1], sha256('other')),
  'a byte missing': chunkList([262_144, 1]).subarray(1),
})

function frame(payload, size, codec = 1) {
  const bytes = Buffer.concat([Buffer.alloc(9), payload])
  writeFrameHeader(crc32, bytes, 'zstd', size)
  bytes[4] = codec
  bytes.writeUInt32LE(crc32(bytes.subarray(4)))
  return bytes
}
const squeezed = (size) => Buffer.from(zstd.compress(Buffer.alloc(size, 'abc')))
const open = (bytes) => openFrame(crc32, zstd.decompress, bytes)

test('a frame opens with each width of Zstandard size field', () => {
  for (const size of [255, 256, 65_791, 65_792, 2 ** 20]) {
    assert.ok(Buffer.alloc(size, 'abc').equals(open(frame(squeezed(size), size))), `${size} bytes`)
  }
})
refuses('a frame', 'corrupt', open, {
  'half a header': Buffer.alloc(8),
  'a damaged codec': frame(squeezed(2000), 2000).fill(7, 4, 5),
  'more than 1 MiB of content': frame(squeezed(2 ** 20 + 1), 2 ** 20 + 1),
  'a size that its payload contradicts': frame(squeezed(2000), 1999),
  'a payload that is not Zstandard': frame(Buffer.from('plain text'), 10),
  'a truncated payload': frame(squeezed(2000).subarray(0, -2), 2000),
})
refuses('a frame', 'unsupported-format', open, {'an unknown codec': frame(squeezed(2000), 2000, 3)})

const entry = (length, type = 'bytes') => ({id: ID, type, length})
function table(length, entries, slack = 0) {
  const tail = encodePackTable(sha256, [{length, entries}])
  return {tail, size: 5 + length + tail.length + slack}
}
const readTable = ({tail, size}) => decodePackTable(sha256, tail, size, 'p')

test('a pack table gives the offsets of frames and entries, and notices any flipped bit', async () => {
  const {tail, size} = table(39, [entry(10), entry(20)])
  const entries = [
    {...entry(10), offset: 0},
    {...entry(20), offset: 10},
  ]
  assert.equal(readTable({tail, size}), [{offset: 5, length: 39, size: 30, entries}])
  assert.is(packTableLength(tail.subarray(-36), size, 'p'), tail.length)
  await fails('corrupt', () => packTableLength(tail.subarray(-36), tail.length + 4, 'p'))
  await refusesEveryFlip(tail, (changed) => readTable({tail: changed, size}))
})
refuses('a pack table', 'corrupt', readTable, {
  'bytes that no frame covers': table(19, [entry(10)], 1),
  'a frame of no entries': table(9, []),
  'a frame shorter than its header': table(8, [entry(10)]),
  'a payload longer than its content': table(20, [entry(10)]),
  'an oversized entry': table(100, [entry(262_145)]),
  'a compressed chunk list': table(100, [entry(136, 'chunks')]),
  'more than 1 MiB in a shared frame': table(100, Array(5).fill(entry(262_144))),
})
refuses('a pack table', 'unsupported-format', readTable, {'an unknown entry type': table(19, [entry(10, 'later')])})

const PREVIOUS = '0123456789abcdef'
const RECORD = {refs: [{key: 'a @', generation: 1, content: null}]}
const line = (value, previous = PREVIOUS) => encodeLine(sha256, previous, value).bytes
const lastLine = (bytes) => decodeLine(sha256, PREVIOUS, bytes, true)

test('a journal line that is cut short or partly zeros is torn only if it is the last', async () => {
  const bytes = line(RECORD)
  assert.equal(lastLine(bytes), RECORD)
  for (let at = 1; at < bytes.length; at++) {
    for (const torn of [bytes.subarray(0, at), bytes.slice().fill(0, at), bytes.slice().fill(0, 0, at)]) {
      assert.is(lastLine(torn), undefined)
      await fails('corrupt', () => decodeLine(sha256, PREVIOUS, torn, false))
    }
  }
})
test('a flipped bit in the last journal line never passes for a torn write', () =>
  refusesEveryFlip(line(RECORD), lastLine))
refuses('a journal line', 'corrupt', lastLine, {
  'another predecessor': line(RECORD, 'f'.repeat(16)),
  'a path for a pack name': line({dropped: ['../journal']}),
  'a ref without a generation': line({refs: [{key: 'a', content: null}]}),
})
refuses("a journal's header", 'unsupported-format', (bytes) => decodeHeader(sha256, bytes), {
  'a later version': line({journal: 2, store: 's', generation: 1}, ''),
  'a later version and other fields': line({journal: 2}, ''),
})

test.run()

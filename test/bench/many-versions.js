import {deepStrictEqual, rejects} from 'node:assert'
import {buffer} from 'node:stream/consumers'
import {cat, openStore, reindex} from 'sfa'
import {createVersion} from '#src/artifacts/names/change-versions.js'
import {writeRecord} from '#src/artifacts/write/record.js'
import {hashObject, writeObjects} from '#src/objects/write-objects.js'
import {Journal} from '#src/store/disk/journal.js'
import {readLayout} from '#src/store/disk/layout.js'
import {PackFiles} from '#src/store/disk/pack-files.js'
import {Staging} from '#src/store/disk/staging.js'
import {smallFile} from './large-data.js'

/** With its tree, its attributes and its record, a version has 20 objects of its own. */
const FILES_PER_VERSION = 17
export const OBJECTS_PER_VERSION = FILES_PER_VERSION + 3
const VERSIONS_PER_NAME = 50
const VERSIONS_PER_PACK = 20
const CHECKED_VERSIONS = 499
const START = Date.UTC(2024, 0)

/** A third of the versions: all of one pack in six, which gc sweeps, and half of two others, which it repacks. */
function hasExpired(number) {
  const turn = Math.floor(number / VERSIONS_PER_PACK) % 6
  return turn === 0 || (turn <= 2 && number % 2 === 0)
}

/** Writes packs and journal records directly and indexes them once, since a push for each would take hours. */
export async function writeManyVersions(path, count) {
  const store = await openStore({path})
  await (await store.begin()).close()
  const packs = new PackFiles(readLayout(path).packs)
  const staging = new Staging(async () => packs)
  const sink = {missing: async (ids) => new Set(ids), add: (...entry) => staging.packer.add(...entry)}
  const journal = new Journal(path)
  let end = journal.read(journal.start(), () => undefined)
  for (let first = 0; first < count; first += VERSIONS_PER_PACK) {
    const refs = []
    for (let number = first; number < Math.min(count, first + VERSIONS_PER_PACK); number++)
      refs.push(...(await writeVersion(sink, number, count)))
    await staging.flush()
    for (const {name} of staging.packs) packs.markIntact(name)
    end = journal.append(end, {packs: staging.packs, refs})
    staging.clear()
  }
  await reindex(store)
  await store.close()
}

/**
 * Stores `wide@1` with this many files, twenty to a directory; `wide@2`, in which ten of them differ; and `flat@1`, which
 * has them all in one directory. The other files have one content, since no page reads it.
 */
export async function writeWideVersions(path, files) {
  const store = await openStore({path})
  const [usual, changed] = [0, 1].map((number) => hashObject(smallFile(number)))
  const common = {mtime: START, descendants: 0}
  const file = (at, {id, size} = usual) => ({...common, path: at, type: 'file', id, size, mode: 0o644})
  const directory = (at, children) =>
    [{...common, path: at, type: 'directory', mode: 0o755, descendants: children.length}].concat(children)
  const numbers = (count) => Array.from({length: count}, (_, i) => String(i)).sort()
  const wide = (changes) =>
    directory(
      'packages',
      numbers(files / 500).flatMap((p) =>
        directory(
          `packages/package-${p}`,
          numbers(25).flatMap((f) => {
            const at = `packages/package-${p}/feature-${f}`
            const names = numbers(20)
              .map((m) => `module-${m}.js`)
              .sort()
            return directory(
              at,
              names.map((name, m) => file(`${at}/${name}`, p < changes && f === '0' && m === 0 ? changed : usual)),
            )
          }),
        ),
      ),
    )
  const flat = numbers(files)
    .map((number) => `module-${number}.js`)
    .sort()
    .map((name) => file(name))
  for (const [name, version, entries] of [
    ['wide', 1, wide(0)],
    ['wide', 2, wide(10)],
    ['flat', 1, flat],
  ]) {
    const write = await store.begin()
    await writeObjects(write, [usual, changed], 'content')
    const record = await writeRecord(write, directory('', entries), {name, labels: {}})
    await write.commit(createVersion({record, version, addedAt: new Date().toISOString(), expiresAt: null, pins: []}))
    await write.close()
  }
  await store.close()
}

/** Reads a file of versions from all over the store. Throws unless the expired are gone and the others are right. */
export async function requireUnexpired(path, count) {
  const store = await openStore({path})
  for (let turn = 0; turn < CHECKED_VERSIONS; turn++) {
    const [number, file] = [Math.floor((turn * count) / CHECKED_VERSIONS), turn % FILES_PER_VERSION]
    const {name, version} = identityOf(number, count)
    const reading = buffer(cat(store, `${name}@${version}:${fileName(file)}`))
    if (hasExpired(number)) await rejects(reading, {code: 'not-found'})
    else deepStrictEqual(await reading, smallFile(number * FILES_PER_VERSION + file))
  }
  await store.close()
}

const fileName = (file) => `module-${10 + file}.js`

/** The names take turns. */
function identityOf(number, count) {
  const names = Math.ceil(count / VERSIONS_PER_NAME)
  return {name: `project-${number % names}/build`, version: 1 + Math.floor(number / names)}
}

/** Stores a version's objects, and returns its refs. */
async function writeVersion(sink, number, count) {
  const {name, version} = identityOf(number, count)
  const mtime = START + 60_000 * number
  const entries = [{path: '', type: 'directory', mode: 0o755, mtime, descendants: FILES_PER_VERSION}]
  for (let i = 0; i < FILES_PER_VERSION; i++) {
    const {id, size, bytes} = hashObject(smallFile(number * FILES_PER_VERSION + i))
    await sink.add(id, bytes, 'content')
    entries.push({path: fileName(i), type: 'file', id, size, mode: 0o644, mtime, descendants: 0})
  }
  const labels = {branch: 'main', run: String(number)}
  const record = await writeRecord(sink, entries, {name, labels})
  const addedAt = new Date(mtime).toISOString()
  const changes = createVersion({record, version, addedAt, expiresAt: hasExpired(number) ? addedAt : null, pins: []})
  return changes.map(({key, expect, content}) => ({key, generation: expect === 'any' ? version : 1, content}))
}

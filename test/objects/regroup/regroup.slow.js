import {spawnSync} from 'node:child_process'
import {readdirSync, readFileSync, rmSync, statSync} from 'node:fs'
import {basename, join} from 'node:path'
import {
  copy,
  createBundle,
  gc,
  importBundle,
  list,
  openRemote,
  pull,
  push,
  reindex,
  remove,
  repair,
  stats,
  verify,
} from 'sfa'
import * as assert from 'uvu/assert'
import {readStore} from '../../format/reader.js'
import {servedWorkspace} from '../../server/site.js'
import {assertSound, flipBit, pausedStream} from '../../store/site.js'
import {label, MiB, packsOf} from '../../support/artifacts.js'
import {noise, snapshot} from '../../support/disk.js'
import {filesOfLookAlike, lookAlike} from '../../support/look-alikes.js'
import {NO_SEAWEEDFS, startSeaweedFs} from '../../support/s3-servers.js'
import {suite} from '../../support/suite.js'
import {BIN, setEnv, workspace} from '../../support/workspace.js'

const test = suite('regrouping')
/** About how many bytes one build takes. */
const BUILD = 625_000

/** Each gives a repository, and the directory that it is in. */
const PLACES = {
  'a store': async (t, w) => ({repository: await w.open(), root: w.path('store')}),
  'a directory': async (t, w) => ({repository: await openRemote(w.path('remote')), root: w.path('remote')}),
  async 'a server'(t) {
    const served = await servedWorkspace(t)
    return {repository: served.remote, root: served.path('served')}
  },
  async S3(t) {
    const server = await startSeaweedFs()
    t.after(server.stop)
    setEnv(t, server.env)
    return {repository: await openRemote(server.freshUrl())}
  },
}

async function history(t, place, builds = 5) {
  const w = workspace(t)
  const {repository, root} = await PLACES[place](t, w)
  t.after(() => repository.close())
  const sources = new Map()
  const h = {
    ...w,
    repository,
    root,
    warnings: [],
    async add(build, files = filesOfLookAlike(build), name = 'app') {
      const source = w.tree(`builds/${sources.size}`, files)
      sources.set((await push(repository, source, {name})).id, source)
    },
    gc: (options) => gc(repository, {onWarning: (warning) => h.warnings.push(warning), ...options}),
    size: async () => (await repository.usage()).packBytes,
    packs: () =>
      packsOf(root)
        .map((path) => basename(path))
        .sort(),
    format: () => JSON.parse(readFileSync(join(root, 'format'), 'utf8').split('\n')[0]).version,
    versions: async () => (await list(repository)).artifacts.map(label).sort(),
    async assertWhole(where = repository) {
      await assertSound(where)
      for (const {id} of (await list(where)).artifacts) {
        rmSync(w.path('out'), {recursive: true, force: true})
        await pull(where, id, w.path('out'))
        assert.equal(snapshot(w.path('out')), snapshot(sources.get(id)))
      }
    },
  }
  for (let build = 1; build <= builds; build++) await h.add(build)
  return h
}

const assertAtMost = (value, most) => assert.ok(value <= most, `${value} is over ${most}`)

for (const place of ['a store', 'a server']) {
  test(`a plain gc of ${place} keeps five builds for the price of one, in format 1, and a second does nothing`, async (t) => {
    const h = await history(t, place)
    const before = await h.size()
    const {freedBytes} = await h.gc()
    assertAtMost(await h.size(), 1.25 * BUILD)
    assert.is(freedBytes, before - (await h.size()))
    assert.equal([h.format(), h.warnings], [1, []])
    assert.not.ok([...readStore(h.root).entries.values()].some(({codec}) => codec > 1))
    await h.assertWhole()

    const [packs, phases] = [h.packs(), new Set()]
    await h.gc({onProgress: ({phase}) => phases.add(phase)})
    assert.equal([h.packs(), phases.has('comparing')], [packs, false])
  })
}

for (const place of Object.keys(PLACES)) {
  const options = {skip: place === 'S3' && NO_SEAWEEDFS}
  test(
    `an aggressive gc of ${place} says once that it is in format 2, and expiry does not undo its gain`,
    async (t) => {
      const h = await history(t, place, 6)
      await h.gc({aggressive: true})
      const size = await h.size()
      assertAtMost(size, 1.25 * BUILD)
      assert.match(h.warnings.join(), /is now in format 2/)
      assert.is((await h.gc({aggressive: true})).freedBytes, 0)
      await h.assertWhole()

      await h.add(7)
      await h.gc({aggressive: true})
      for (const version of [1, 2, 3]) await remove(h.repository, `app@${version}`)
      await h.gc()
      assertAtMost(await h.size(), size - 1)
      assert.is(h.warnings.length, 1)
      if (h.root) assert.is(h.format(), 2)
      await h.assertWhole()
    },
    options,
  )
}

test('a plain gc leaves a remote as it is', async (t) => {
  const h = await history(t, 'a directory')
  const packs = h.packs()
  await h.gc()
  assert.equal(h.packs(), packs)
})

test('a gc after each push does as well as one at the end, and leaves what is unrelated alone', async (t) => {
  const h = await history(t, 'a store', 0)
  await h.add(0, {data: noise(2 * MiB)}, 'lone')
  const [lone] = h.packs()
  for (let build = 1; build <= 5; build++) await h.add(build).then(() => h.gc())
  assertAtMost(await h.size(), 2 * MiB + 1.3 * BUILD)
  const packs = h.packs()
  await h.add(0, {data: noise(MiB, 'other')}, 'other')
  await h.gc()
  assert.equal(
    [lone, ...packs].filter((pack) => !h.packs().includes(pack)),
    [],
  )
  await h.assertWhole()
})

test('a small store stays in format 1, since it has no use for a wide frame', async (t) => {
  const h = await history(t, 'a store', 0)
  for (const build of [1, 2]) await h.add(build, filesOfLookAlike(build, 100_000))
  assert.ok((await h.gc({aggressive: true})).freedBytes > 100_000)
  assert.equal([h.format(), h.warnings], [1, []])
})

test('the latest version downloads at most twice its size, however costly its history and whatever else is there', async (t) => {
  const h = await history(t, 'a directory', 0)
  for (let build = 0; build < 12; build++) {
    const files = Array.from({length: 20}, (_, i) => [
      i,
      Buffer.concat([noise(30_000, i), noise(10_000, `${i} ${build}`)]),
    ])
    await h.add(build, Object.fromEntries(files))
    await h.add(build, filesOfLookAlike(build, 50_000, 'small'), 'small')
  }
  const before = await h.size()
  await h.gc({aggressive: true})
  assertAtMost(await h.size(), 0.5 * before)
  // Beside its own frames, a pull reads the last 128 KiB of a pack, and the table.
  for (const [ref, most] of [
    ['app', 2 * 800_000],
    ['small', 2 * 73_000 + 150_000],
    ['app:7', MiB + 150_000],
  ]) {
    const remote = await openRemote(h.root)
    await pull(remote, ref, h.path(`pulled-${most}`))
    assertAtMost(remote.traffic.downloadedBytes, most + 50_000)
  }
  await h.assertWhole()
})

test('trees that share a large frame are downloaded once, however deep they lie', async (t) => {
  const h = await history(t, 'a directory', 0)
  const pathOf = (i) => `${'deeper/'.repeat(i % 10)}${noise(40, i).toString('hex')}`
  for (const build of [1, 2, 3])
    await h.add(build, Object.fromEntries(Array.from({length: 4000}, (_, i) => [pathOf(i), `${i < 10 && build} ${i}`])))
  assert.ok((await h.gc({aggressive: true})).freedBytes > 0)
  const {downloadedBytes} = await pull(await openRemote(h.root), 'app', h.path('pulled'))
  assertAtMost(downloadedBytes, (await h.size()) + 150_000)
})

test('no wide frame leaves its repository', async (t) => {
  const h = await history(t, 'a store', 0)
  await h.add(0, Object.fromEntries([1, 2, 3, 4].map((build) => [build, lookAlike(600_000, build)])))
  await h.gc({aggressive: true})
  assert.is(h.format(), 2)
  const served = await servedWorkspace(t)
  await createBundle(h.repository, ['app'], h.path('bundle'))
  const [copied, imported] = [await h.open('copied'), await h.open('imported')]
  await copy(h.repository, 'app', copied)
  await copy(h.repository, 'app', served.remote)
  await importBundle(imported, h.path('bundle'))
  for (const root of [h.path('copied'), h.path('imported'), served.path('served')])
    assert.not.ok([...readStore(root).entries.values()].some(({codec}) => codec > 1))
  await reindex(h.repository)
  for (const repository of [h.repository, copied, imported]) await h.assertWhole(repository)
})

for (const place of ['a store', 'a directory']) {
  test(`--compact purges a look-alike from ${place}`, async (t) => {
    const h = await history(t, place, 9)
    const secret = noise(200, 'secret')
    await h.add(10, {...filesOfLookAlike(10), 'bin/app': Buffer.concat([lookAlike(600_000, 10), secret])})
    await h.add(11)
    await h.gc({aggressive: true})
    const holds = () => packsOf(h.root).some((pack) => readFileSync(pack).includes(secret.subarray(50, 100)))
    assert.ok(holds())
    await remove(h.repository, 'app@10')
    await h.gc({compact: true})
    assert.not.ok(holds())
    assertAtMost(await h.size(), 1.3 * BUILD)
    await h.assertWhole()
  })

  test(`one damaged frame in ${place} is reported for every version, and repaired from a copy`, async (t) => {
    const h = await history(t, place)
    const spare = await h.open('spare')
    for (const ref of await h.versions()) await copy(h.repository, ref, spare)
    await h.gc({aggressive: true})
    flipBit(packsOf(h.root)[0], 100_000)
    assert.equal((await verify(h.repository)).damaged.map(label).sort(), await h.versions())
    await repair(h.repository, {from: [spare]})
    await h.gc()
    await h.assertWhole()
  })

  test(`a damaged pack in ${place} is named and left out`, async (t) => {
    const h = await history(t, place, 1)
    const [damaged] = packsOf(h.root)
    for (const build of [2, 3, 4]) await h.add(build, filesOfLookAlike(build, 700_000))
    await h.add(0, {data: noise(MiB)}, 'lone')
    flipBit(
      packsOf(h.root).find((pack) => statSync(pack).size > MiB),
      100_000,
    )
    await h.gc({aggressive: true})
    assert.match(h.warnings.join(), /Pack \w{32} is damaged, so it was not regrouped/)
    assert.not.ok(packsOf(h.root).includes(damaged))
    assert.equal((await verify(h.repository)).damaged.map(label), ['lone@1'])
  })
}

for (const place of ['a store', 'a directory', 'a server']) {
  test(`--max-size holds in ${place} although look-alikes share frames, and the dry run says so`, async (t) => {
    const h = await history(t, place, 0)
    for (let build = 0; build < 4; build++)
      await h.add(
        build,
        Object.fromEntries(
          [1, 2, 3, 4, 5].map((i) => [i, Buffer.concat([noise(100_000, i), noise(20_000, `${i} ${build}`)])]),
        ),
      )
    await h.gc({aggressive: true})
    for (const [maxSize, left] of [
      [950_000, 4],
      [700_000, 1],
      [550_000, 0],
    ]) {
      const {removed} = await h.gc({maxSize, dryRun: true})
      assert.equal((await h.gc({maxSize})).removed, removed)
      assert.is((await h.versions()).length, left)
      assertAtMost(await h.size(), maxSize)
    }
  })

  test(`in ${place}, stats and the dry run promise no more than is freed`, async (t) => {
    const h = await history(t, place, 4)
    await h.add(5, filesOfLookAlike(5), 'release')
    for (const build of [1, 2]) await h.add(build, filesOfLookAlike(build, 300_000, 'docs'), 'docs')
    await h.gc({aggressive: true})
    for (const [name, least] of [
      ['app', 0],
      ['docs', 300_000],
    ]) {
      const {uniqueBytes, storedBytes} = (await stats(h.repository)).usage.find((each) => each.name === name)
      assert.ok(storedBytes > 300_000 && uniqueBytes >= least)
      for (const ref of await h.versions()) if (ref.startsWith(name)) await remove(h.repository, ref)
      const promised = (await h.gc({compact: true, dryRun: true})).freedBytes
      const {freedBytes} = await h.gc({compact: true})
      assertAtMost(Math.max(uniqueBytes, promised), freedBytes + 5000)
    }
  })
}

for (const [place, options] of [
  ['a store', {}],
  ['a server', {}],
  ['a directory', {aggressive: true}],
]) {
  test(`--max-size evicts nothing from ${place} that fits once it is regrouped`, async (t) => {
    const h = await history(t, place)
    assert.equal((await h.gc({...options, maxSize: 2 * BUILD})).removed, [])
    assertAtMost(await h.size(), 2 * BUILD)
  })
}

test('gc on a remote reports what a rewrite has freed', async (t) => {
  const h = await history(t, 'a directory', 12)
  await h.gc({aggressive: true})
  await remove(h.repository, 'app@5')
  const before = await h.size()
  const {freedBytes} = await h.gc({compact: true})
  assert.ok(freedBytes >= before - (await h.size()) && freedBytes > 0)
})

test('a purge does not succeed while another gc of the remote holds the secret in its memory', async (t) => {
  const h = await history(t, 'a directory')
  const secret = noise(200, 'secret')
  await h.add(6, {...filesOfLookAlike(6), 'bin/app': Buffer.concat([lookAlike(600_000, 6), secret])})
  const run = (...args) => spawnSync(process.execPath, [BIN, ...args, '--remote', h.root], {encoding: 'utf8'})
  let beside
  const purge = () => [run('rm', 'app@6'), run('gc', '--max-size', '3200K'), run('gc', '--compact')]
  await h.gc({aggressive: true, onProgress: ({phase}) => phase === 'regrouping' && (beside ??= purge())})
  assert.equal(
    beside.map(({status}) => status),
    [0, 0, 4],
  )
  assert.match(beside[1].stderr, /An unfinished push or gc holds .* that no version needs/)
  await h.gc({compact: true})
  assert.not.ok(packsOf(h.root).some((pack) => readFileSync(pack).includes(secret.subarray(50, 100))))
  await h.assertWhole()
})

test('a push that relies on a pack while it is being regrouped loses nothing', async (t) => {
  const h = await history(t, 'a store', 0)
  const data = lookAlike(7_000_000, 1)
  for (const build of [1, 2, 3]) await h.add(build, {data: lookAlike(data.length, build)})
  const {stream, paused, resume} = pausedStream(data.subarray(0, 6_500_000), data.subarray(6_500_000))
  const other = await h.open()
  let pushing
  await h.gc({
    aggressive: true,
    onProgress: ({phase}) => phase === 'regrouping' && (pushing ??= push(other, stream, {name: 'again', threads: 1})),
  })
  await paused
  resume()
  await pushing
  await pull(other, 'again', h.path('again'))
  assert.ok(readFileSync(h.path('again')).equals(data))
  await remove(other, 'again')
  await h.gc()
  await h.gc({aggressive: true})
  assertAtMost(await h.size(), 1.1 * data.length)
  await h.assertWhole()
  assert.equal(readdirSync(join(h.root, 'packs/.scratch')), [])
})

test.run()

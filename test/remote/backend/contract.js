import {setTimeout} from 'node:timers/promises'
import * as assert from 'uvu/assert'
import {noise} from '../../support/disk.js'
import {suite} from '../../support/suite.js'
import {fails} from '../../support/workspace.js'

const bytes = (text) => Buffer.from(text)
const text = async (backend, key) => Buffer.from((await backend.read(key, 100)).bytes).toString()

async function keysOf(backend, prefix, start) {
  const keys = []
  for (let more = true; more;) {
    const page = await backend.list(prefix, keys.at(-1) ?? start)
    keys.push(...page.files.map(({key}) => key))
    more = page.more
  }
  return keys
}

/** Runs what every Backend must do. `open(t)` gives an empty one. `longListing` costs a thousand writes. */
export function backendContract(name, open, {skip, longListing = true, swapsAbsentFiles = false} = {}) {
  const inner = suite(`${name} as a backend`)
  const test = (behaviour, body) => inner(behaviour, async (t) => body(await open(t)), {skip})

  test('an absent key reads as undefined, lists as nothing and can be removed', async (backend) => {
    assert.is(await backend.read('a/b', 10), undefined)
    assert.is(await backend.readRange('a/b', {offset: 0, length: 1}), undefined)
    assert.equal(await backend.list('a/'), {files: [], more: false})
    await backend.remove(['a/b'])
    await backend.remove([])
  })

  test('a write replaces the whole file, and a read refuses one over its limit', async (backend) => {
    for (const content of ['a longer one', 'short', '']) {
      await backend.write('a/b/c', bytes(content))
      assert.is(await text(backend, 'a/b/c'), content)
    }
    await backend.write('a/b/c', bytes('12345'))
    assert.is((await backend.read('a/b/c', 5)).bytes.length, 5)
    await fails('corrupt', backend.read('a/b/c', 4))
  })

  test('a range is exact, and is cut at the end of the file', async (backend) => {
    const content = noise(300_000)
    await backend.write('pack', content)
    for (const offset of [0, 65_535, 299_999, 300_000, 400_000]) {
      for (const length of [1, 70_000, 300_001]) {
        const range = await backend.readRange('pack', {offset, length})
        assert.is(Buffer.compare(range, content.subarray(offset, offset + length)), 0, `${offset}+${length}`)
      }
    }
  })

  test('a range shows a revision that stays until the file is written again', async (backend) => {
    const revisions = []
    for (const content of ['one', undefined, 'two']) {
      if (content) await setTimeout(25).then(() => backend.write('pack', bytes(content)))
      await backend.readRange('pack', {offset: revisions.length, length: 1, onRevision: (each) => revisions.push(each)})
    }
    assert.equal(
      revisions.map((each) => each === revisions[0]),
      [true, true, false],
    )
  })

  test('a swap needs the current tag, or no tag for no file', async (backend) => {
    assert.ok(await backend.swap('ref', undefined, bytes('one')))
    const {tag} = await backend.read('ref', 10)
    assert.is(await backend.swap('ref', undefined, bytes('lost')), false)
    assert.ok(await backend.swap('ref', tag, bytes('two')))
    assert.is(await backend.swap('ref', tag, bytes('lost')), false)
    assert.is(await text(backend, 'ref'), 'two')
    assert.is(await backend.swap('absent', tag, bytes('lost')), swapsAbsentFiles)
    assert.is((await backend.read('absent', 10)) !== undefined, swapsAbsentFiles)
  })

  test('one of eight racing writers creates a key, and one replaces it', async (backend) => {
    for (let round = 0, tag; round < 4; round++) {
      const won = await Promise.all(Array.from({length: 8}, (_, n) => backend.swap('ref', tag, bytes(`${round} ${n}`))))
      assert.is(won.filter(Boolean).length, 1)
      assert.is(await text(backend, 'ref'), `${round} ${won.indexOf(true)}`)
      tag = (await backend.read('ref', 10)).tag
    }
  })

  test('a listing has the keys with a prefix, in order, with sizes and times', async (backend) => {
    const keys = ['p/aa/1', 'p/aa/2', 'p/ab/1', 'p/b/1']
    for (const key of ['o/1', 'pp/1', ...keys.toReversed()]) await backend.write(key, bytes(key))
    assert.equal(await keysOf(backend, 'p/'), keys)
    assert.equal(await keysOf(backend, 'p/a'), keys.slice(0, 3))
    assert.equal(await keysOf(backend, 'p/', 'p/aa/1'), keys.slice(1))
    assert.equal(await keysOf(backend, 'p/', 'p/aa/3'), keys.slice(2))
    assert.equal(await keysOf(backend, ''), ['o/1', ...keys, 'pp/1'])
    const [{size, modified}] = (await backend.list('o/')).files
    assert.is(size, 3)
    assert.ok(Math.abs(modified - Date.now()) < 600_000)
  })

  test('removal takes the named keys and no others', async (backend) => {
    for (const key of ['a/1', 'a/10', 'b/1']) await backend.write(key, bytes(key))
    await backend.remove(['a/1', 'a/absent', 'b/1'])
    assert.equal(await keysOf(backend, ''), ['a/10'])
    assert.ok(await backend.swap('a/1', undefined, bytes('again')))
  })

  if (longListing) {
    test('a listing of over 1,000 keys has each once', async (backend) => {
      const keys = Array.from({length: 1010}, (_, i) => `many/${10 + Math.floor(i / 300)}/${1000 + i}`)
      for (let i = 0; i < keys.length; i += 16) {
        await Promise.all(keys.slice(i, i + 16).map((key) => backend.write(key, bytes('x'))))
      }
      assert.equal(await keysOf(backend, 'many/'), keys)
    })
  }
  inner.run()
}

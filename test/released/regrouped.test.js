import {execFileSync} from 'node:child_process'
import {readFileSync} from 'node:fs'
import {fileURLToPath} from 'node:url'
import {download, openRemote} from 'sfa'
import * as assert from 'uvu/assert'
import {readStore} from '../format/reader.js'
import {assertSound} from '../store/site.js'
import {sha256} from '../support/disk.js'
import {suite} from '../support/suite.js'
import {workspace} from '../support/workspace.js'

const test = suite('the frozen sample of wide frames')
const sample = (file) => fileURLToPath(new URL(`../../fixtures/regrouped/${file}`, import.meta.url))
const expected = JSON.parse(readFileSync(sample('expected.json'), 'utf8'))

for (const kind of ['store', 'remote']) {
  test(`its ${kind} opens whole`, async (t) => {
    const w = workspace(t)
    execFileSync('tar', ['-xzf', sample(`${kind}.tar.gz`), '-C', w.path()])
    assert.match(readFileSync(w.path(kind, 'format'), 'utf8'), '"version":2')
    const repository = kind === 'store' ? await w.open() : await openRemote(w.path('remote'))
    t.after(() => repository.close())
    await assertSound(repository)
    for (const [ref, id] of Object.entries(expected)) {
      await download(repository, ref, w.path(id))
      assert.is(sha256(readFileSync(w.path(id))), id)
    }
  })
}

test('a reader that follows the manual reads its store', (t) => {
  const w = workspace(t)
  execFileSync('tar', ['-xzf', sample('store.tar.gz'), '-C', w.path()])
  const {entries, artifact} = readStore(w.path('store'))
  assert.ok([...entries.values()].some(({codec}) => codec === 2))
  assert.is(sha256(artifact('version/app@1').get('app').bytes), expected['app@1:app'])
})

test.run()

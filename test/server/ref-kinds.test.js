import {
  addWorker,
  finalizeWorker,
  generateKey,
  label,
  pin,
  publish,
  run,
  saveCheckpoint,
  setRetention,
  share,
} from 'sfa'
import * as assert from 'uvu/assert'
import {prefixesWhere, prefixOf} from '#src/artifacts/names/ref-kinds.js'
import {ensurePublished} from '#src/artifacts/transfer/publish.js'
import {toArray} from '#src/platform/pipeline.js'
import {RECENT} from '#src/tasks/checkpoints/chain.js'
import {commit, git, gitSuite} from '../support/checkouts.js'
import {noise} from '../support/disk.js'
import {fails, setEnv} from '../support/workspace.js'
import {write} from './results.js'
import {put, servedWorkspace} from './site.js'

const test = gitSuite('kinds of ref')

test('the library writes every kind of ref in the table, and no other', async (t) => {
  const w = await servedWorkspace(t)
  const {store, remote} = w
  setEnv(t, {SFA_CONFIG_DIR: w.path('config')})
  await generateKey()

  const older = await put(store, 'app', 'older')
  await put(store, 'app', noise(100_000))
  await publish(store, 'app', remote)
  await ensurePublished(store, older.id, remote)
  await pin(remote, 'app')
  await pin(remote, older.id, {force: true})
  await label(remote, 'app', {labels: {approved: 'yes'}})
  await setRetention(remote, 'app', {keepLast: 2})
  await share(remote, 'app')
  await put((await w.client({write: ['held'], maxStored: 10_000})).remote, 'held')

  const cwd = w.path('checkout')
  git(w.path(), 'init', '-q', '--template=', cwd)
  commit(cwd, {input: 'input', '.gitignore': 'out\n'})
  await run(store, ['cp', 'input', 'out'], {
    task: 'job',
    phase: 'build',
    cwd,
    remote,
    scope: ['input'],
    output: ['out'],
  })
  for (let i = 0; i < 2 * RECENT; i++) await saveCheckpoint(store, 'job', {cwd, remote, next: `Step ${i}`})

  await addWorker(store, 'w', {root: w.tree('w', {log: 'log'}), remote})
  await finalizeWorker(store, 'w', {remote})

  const keys = [...(await toArray(store.listRefs(''))), ...(await toArray(w.served.listRefs('')))].map(({key}) => key)
  assert.equal([...new Set(keys.map((key) => prefixOf(key) ?? key))].sort(), prefixesWhere(() => true).sort())
})

test('only an admin may write retention rules or an unknown kind of ref, and no token may write a token', async (t) => {
  const w = await servedWorkspace(t)
  const {remote} = await w.client({read: ['**'], write: ['**']})
  const create = (repository, key) =>
    write(repository, [{key, expect: 0, content: {value: [], roots: [], aliases: []}}])
  for (const key of ['retention', 'unknown/a', 'token/a']) await fails('unauthorized', create(remote, key))
  for (const key of ['retention', 'unknown/a']) assert.ok(await create(w.remote, key))
  for (const key of ['token/a', 'share/a', 'holding/a']) await fails('unauthorized', create(w.remote, key))
})

test.run()

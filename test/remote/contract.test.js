import {appendFileSync} from 'node:fs'
import {join} from 'node:path'
import {openRemote} from 'sfa'
import {Bundle} from '#src/remote/bundle.js'
import {DirectoryBackend} from '#src/remote/directory.js'
import {retrying} from '#src/remote/retry.js'
import {writeBundle} from '#src/remote/write-bundle.js'
import {toArray} from '#src/repository/pipeline.js'
import {repositoryContract} from '../repository/contract.js'
import {temporaryDirectory} from '../support/disk.js'
import {backendContract} from './backend-contract.js'
import {MemoryBackend} from './backends.js'
import {readingContract} from './reading-contract.js'

const unusedPath = (t) => join(temporaryDirectory(t), 'remote')

backendContract('a directory', (t) => new DirectoryBackend(unusedPath(t)))
backendContract('a directory with retries', (t) => retrying(new DirectoryBackend(unusedPath(t)), 1))
backendContract('memory', () => new MemoryBackend())

repositoryContract('a directory remote', (t) => openRemote(unusedPath(t)))

readingContract('a bundle', async (t, store) => {
  const path = unusedPath(t)
  const refs = await toArray(store.listRefs(''))
  const contents = {objects: await store.objects(refs), trusted: true, refs, bases: []}
  await writeBundle(contents, async (bytes) => appendFileSync(path, bytes), {})
  const bundle = await Bundle.open(path)
  t.after(() => bundle.close())
  return bundle
})

import {execFileSync} from 'node:child_process'
import {existsSync, mkdirSync, rmSync} from 'node:fs'
import {join} from 'node:path'
import {openRemote, openStore, push, reindex} from 'sfa'
import {noise} from '../../support/disk.js'
import {filesOfLookAlike} from '../../support/look-alikes.js'
import {workspace} from '../../support/workspace.js'

export const TASK = 'release'
/** A lock that was left behind shows as an operation that runs out of this. */
const PATIENCE_MS = 120_000

const shared = {'lib/shared.bin': noise(40_000, 'shared'), 'lib/empty': '', latest: {link: 'lib/shared.bin'}}
const build = (name, bytes = 30_000) => ({
  ...shared,
  'data.bin': noise(bytes, name),
  'bin/run': {content: `echo ${name}\n`, mode: 0o755},
  [`${name}/notes.txt`]: `Notes on ${name}\n`,
})
/** Builds share a file, so that writes reuse packs and gc finds some of them half dead. */
const SOURCES = {
  first: build('first'),
  second: build('second'),
  large: build('large', 1_200_000),
  ...Object.fromEntries([1, 2, 3].map((number) => [`alike-${number}`, filesOfLookAlike(number, 400_000)])),
  lone: {'lone.bin': noise(20_000, 'lone')},
}

/**
 * A store, a directory remote, a configuration and a destination for pulls, all under `disk`, which can be put back
 * as it was. Each version's `source` label names the tree that it must restore to.
 */
export function createSite(t) {
  const w = workspace(t)
  const disk = w.path('disk')
  const [store, remote, config, out] = ['store', 'remote', 'config', 'out'].map((name) => join(disk, name))
  const source = (name) => w.path('sources', name)
  for (const [name, entries] of Object.entries(SOURCES)) w.tree(`sources/${name}`, entries)
  mkdirSync(disk)
  process.env.SFA_CONFIG_DIR = config

  /** Opens both repositories afresh, as a next command would. */
  async function use(work) {
    const opened = {store: await openStore({path: store}), remote: await openRemote(remote)}
    try {
      return await work({...opened, control: {signal: AbortSignal.timeout(PATIENCE_MS)}})
    } finally {
      await opened.store.close()
      await opened.remote.close()
    }
  }

  return {
    ...w,
    ...{disk, store, remote, config, out, source, use},
    settings: {SFA_STORE: store, SFA_CONFIG_DIR: config},
    put: (repository, name, tree, options) =>
      push(repository, source(tree), {name, labels: {source: tree}, ...options}),
    save: () => execFileSync('cp', ['-a', disk, w.path('saved')]),
    async reset() {
      for (const path of [store, remote, config, out]) rmSync(path, {recursive: true, force: true})
      execFileSync('cp', ['-a', `${w.path('saved')}/.`, disk])
      // A copied index is distrusted, so every command would otherwise begin by rebuilding it.
      if (existsSync(store)) await use((opened) => reindex(opened.store))
    },
  }
}

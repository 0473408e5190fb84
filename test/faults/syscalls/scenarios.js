import {createBundle, gc, importBundle, label, openStore, pin, publish, pull, saveCheckpoint, sign} from 'sfa'
import {writeTree} from '../../support/disk.js'
import {TASK} from './site.js'

// A scenario is a command: `prepare` fills the site, `args` runs it in the CLI, and `repeat` runs it in the library.
// It is all or nothing unless `stepwise`, and `passing` lists the facts that hold only between its steps.

/** A pinned version and a checkpoint, which no fault may harm. */
async function history(site, {store}) {
  await site.put(store, 'app', 'first', {pin: 'stable'})
  await saveCheckpoint(store, TASK, {cwd: site.path(), done: ['build'], artifact: 'app@1', next: 'test'})
}

async function twoVersions(site, opened) {
  await history(site, opened)
  await site.put(opened.store, 'app', 'second')
}

async function published(site, opened) {
  await twoVersions(site, opened)
  await publish(opened.store, 'app@1', opened.remote, {pin: 'stable'})
}

/** One expired version has a pack to itself, and another shares its pack with a version that stays. */
async function garbage(site, repository) {
  await site.put(repository, 'nightly', 'second', {ttl: 1})
  await site.put(repository, 'scrap', 'lone', {ttl: 1})
}

const pushing = (tree) => ({
  args: (site) => ['push', site.source(tree), '--name', 'app', '--label', `source=${tree}`, '--pin', 'next'],
  repeat: (site, {store, control}) => site.put(store, 'app', tree, {...control, pin: 'next', force: true}),
})

export const firstPush = {name: 'a push that creates the store', prepare: () => undefined, ...pushing('first')}
export const laterPush = {name: 'a push that reuses a pack', prepare: history, ...pushing('large')}

export const pinMove = {
  name: 'moving a pin',
  prepare: twoVersions,
  args: () => ['pin', 'app@2', '--as', 'stable', '--force'],
  repeat: (site, {store, control}) => pin(store, 'app@2', {...control, as: 'stable', force: true}),
}

export const signedPush = {
  name: 'a signed push that moves a pin',
  prepare: history,
  args: (site) => [
    'push',
    site.source('second'),
    '--name',
    'app',
    '--label',
    'source=second',
    '--sign',
    '--pin',
    'stable',
    '--force',
  ],
  repeat: (site, {store, control}) =>
    site.put(store, 'app', 'second', {...control, sign: true, cwd: site.path(), pin: 'stable', force: true}),
}

export const signing = {
  name: 'signing a version',
  prepare: twoVersions,
  args: () => ['sign', 'app'],
  repeat: (site, {store, control}) => sign(store, 'app', control),
}

export const labelling = {
  name: 'adding a label',
  prepare: twoVersions,
  args: () => ['label', 'app', 'approved=yes'],
  repeat: (site, {store, control}) => label(store, 'app', {...control, labels: {approved: 'yes'}}),
}

export const bundleImport = {
  name: 'a bundle import',
  async prepare(site, opened) {
    await site.put(opened.store, 'app', 'first', {pin: 'stable'})
    const sender = await openStore({path: site.path('sender')})
    await site.put(sender, 'app', 'second', {pin: 'next'})
    await site.put(sender, 'tool', 'lone')
    await saveCheckpoint(sender, TASK, {cwd: site.path(), done: ['build'], artifact: 'tool', next: 'test'})
    await createBundle(sender, ['app'], site.path('bundle.sfa'), {task: TASK})
    await sender.close()
  },
  args: (site) => ['bundle', 'import', site.path('bundle.sfa')],
  repeat: (site, {store, control}) => importBundle(store, site.path('bundle.sfa'), control),
}

const saving = {
  args: () => ['checkpoint', 'save', TASK, '--done', 'test', '--artifact', 'app', '--next', 'ship'],
  repeat: (site, {store, control}) =>
    saveCheckpoint(store, TASK, {...control, cwd: site.path(), done: ['test'], artifact: 'app', next: 'ship'}),
}

export const firstCheckpoint = {
  name: 'a checkpoint save that creates the key',
  prepare: (site, {store}) => site.put(store, 'app', 'first', {pin: 'stable'}),
  ...saving,
}
export const laterCheckpoint = {name: 'a checkpoint save that extends a chain', prepare: twoVersions, ...saving}

const collecting = (compact) => ({
  stepwise: true,
  async prepare(site, opened) {
    await garbage(site, opened.store)
    await history(site, opened)
  },
  args: () => ['gc', ...(compact ? ['--compact'] : [])],
  repeat: (site, {store, control}) => gc(store, {...control, compact}),
})

export const storeGc = {name: 'a gc that expires, repacks and compacts the journal', ...collecting(false)}
export const compactGc = {name: 'a gc --compact', ...collecting(true)}

export const remoteGc = {
  name: 'a gc of a remote that expires and repacks',
  stepwise: true,
  // The refs that were moved before the fault stay with that copy, and the repeat makes another for the rest.
  mayCopyTwice: true,
  async prepare(site, {remote}) {
    await garbage(site, remote)
    await site.put(remote, 'nightly', 'first', {pin: 'stable'})
  },
  args: (site) => ['gc', '--remote', site.remote],
  repeat: (site, {remote, control}) => gc(remote, control),
}

const regrouping = (where, aggressive) => ({
  stepwise: true,
  mayCopyTwice: where === 'remote',
  async prepare(site, opened) {
    await site.put(opened[where], 'scrap', 'lone', {ttl: 1})
    for (const number of [1, 2, 3]) await site.put(opened[where], 'app', `alike-${number}`)
  },
  args: (site) => [
    'gc',
    ...(aggressive ? ['--aggressive'] : []),
    ...(where === 'remote' ? ['--remote', site.remote] : []),
  ],
  repeat: (site, opened) => gc(opened[where], {...opened.control, aggressive}),
})

export const regroupingGc = {name: 'a gc that regroups', ...regrouping('store', false)}
export const aggressiveGc = {name: 'a gc --aggressive', ...regrouping('store', true)}
export const aggressiveRemoteGc = {name: 'a gc --aggressive of a remote', ...regrouping('remote', true)}

const publishing = (ref) => ({
  stepwise: true,
  passing: [`store: ${ref} is unpublished`],
  args: (site) => ['publish', ref, '--remote', site.remote, '--pin', 'next'],
  repeat: (site, {store, remote, control}) => publish(store, ref, remote, {...control, pin: 'next'}),
})

export const firstPublish = {name: 'a publish that creates the remote', prepare: history, ...publishing('app@1')}
export const laterPublish = {name: 'a publish that reuses a pack', prepare: published, ...publishing('app@2')}

export const freshPull = {
  name: 'a pull into a new directory',
  pulls: 'second',
  prepare: twoVersions,
  args: (site) => ['pull', 'app@2', site.out],
  repeat: (site, {store, control}) => pull(store, 'app@2', site.out, control),
}

export const exactPull = {
  name: 'a pull --exact over an earlier version',
  pulls: 'second',
  async prepare(site, opened) {
    await twoVersions(site, opened)
    await pull(opened.store, 'app@1', site.out)
  },
  args: (site) => ['pull', 'app@2', site.out, '--exact'],
  repeat: (site, {store, control}) => pull(store, 'app@2', site.out, {...control, exact: true}),
}

export const remotePull = {
  name: 'a pull from a remote into a directory that exists',
  pulls: 'first',
  async prepare(site, {store, remote}) {
    await site.put(store, 'tool', 'lone')
    await site.put(remote, 'app', 'first')
    writeTree(site.out, {'lib/': ''})
  },
  args: (site) => ['pull', 'app', site.out, '--remote', site.remote],
  repeat: (site, {remote, control}) => pull(remote, 'app', site.out, control),
}

import {readdirSync, readFileSync, statSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'
import {Readable} from 'node:stream'
import {cat, list, openStore, push, verify} from 'sfa'
import * as assert from 'uvu/assert'
import {sha256} from '../support/disk.js'
import {workspace} from '../support/workspace.js'

/** A workspace whose `use` opens the store for one piece of work, as a command does. */
export function site(t) {
  const w = workspace(t)
  return {
    ...w,
    file: (...parts) => w.path('store', ...parts),
    packs: () =>
      readdirSync(w.path('store/packs'))
        .filter((name) => name.endsWith('.pack'))
        .map((name) => w.path('store/packs', name)),
    async use(work, options = {}) {
      const store = await openStore({path: w.path('store'), ...options})
      try {
        return await work(store)
      } finally {
        await store.close()
      }
    },
  }
}

export function put(store, name, content = name, options = {}) {
  return push(store, Readable.from([Buffer.from(content)]), {name, ...options})
}

/** Every version as NAME@N, sorted. */
export async function versions(store) {
  return (await list(store)).artifacts.map(({name, version}) => `${name}@${version}`).sort()
}

export async function assertContent(store, ref, expected) {
  const pieces = []
  for await (const piece of cat(store, ref)) pieces.push(piece)
  assert.is(sha256(Buffer.concat(pieces)), sha256(expected), `the content of ${ref}`)
}

export async function assertSound(store) {
  const {damaged, faults} = await verify(store)
  assert.equal([...damaged, ...faults], [])
}

export function flipBit(path, offset) {
  const bytes = readFileSync(path)
  bytes[offset] ^= 1
  writeFileSync(path, bytes)
}

export function filesContaining(directory, bytes) {
  return readdirSync(directory, {recursive: true}).filter((name) => {
    const path = join(directory, name)
    return statSync(path).isFile() && readFileSync(path).includes(bytes)
  })
}

/** A stream that stops between two parts. `paused` resolves once the first has been taken. */
export function pausedStream(first, second) {
  let pause, resume
  const paused = new Promise((resolve) => (pause = resolve))
  const resumed = new Promise((resolve) => (resume = resolve))
  async function* parts() {
    yield first
    pause()
    await resumed
    yield second
  }
  return {stream: parts(), paused, resume}
}

import {readdirSync, statSync} from 'node:fs'
import {join} from 'node:path'
import {cat, list, pull, push, show} from 'sfa'
import * as assert from 'uvu/assert'
import {snapshot} from './disk.js'
import {workspace} from './workspace.js'

export const MiB = 1024 * 1024
export const HOUR = 3_600_000

export const label = ({name, version}) => `${name}@${version}`

export async function* streamOf(bytes, readSize = Infinity) {
  for (let start = 0; start < bytes.length; start += readSize) yield Buffer.from(bytes.slice(start, start + readSize))
}

/** A path made of raw bytes, with `name` given as Latin-1 text. */
export const rawPath = (root, name) => Buffer.concat([Buffer.from(`${root}/`), Buffer.from(name, 'latin1')])

export const packsOf = (store) =>
  readdirSync(join(store, 'packs'), {recursive: true})
    .map((name) => join(store, 'packs', name))
    .filter((path) => /[0-9a-f]{32}[^/]*$/.test(path) && statSync(path).isFile())

/** A workspace with an open store, and the short ways in which tests fill and read it. */
export async function storeWorkspace(t) {
  const w = workspace(t)
  const store = await w.open()
  let pulls = 0
  return {
    ...w,
    store,
    /** Pushes text or bytes as the next version of `name`. */
    put: (name, content = name, options) => push(store, streamOf(content), {name, ...options}),
    /** Writes a directory called `name`, and pushes it. */
    putTree: (name, entries, options) => push(store, w.tree(name, entries), options),
    versions: async (options) => (await list(store, options)).artifacts.map(label),
    paths: async (ref) => (await show(store, ref, {files: true})).entries.map(({path}) => path),
    async read(ref) {
      const pieces = []
      for await (const bytes of cat(store, ref)) pieces.push(Buffer.from(bytes))
      return Buffer.concat(pieces)
    },
    async assertRestores(ref, source, options) {
      const destination = w.path(`restored-${++pulls}`)
      await pull(store, ref, destination, options)
      assert.equal(snapshot(destination), snapshot(source))
    },
  }
}

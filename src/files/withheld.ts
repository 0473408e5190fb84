import {type Stats, statSync} from 'node:fs'
import type {RawPath} from '../format/tree.js'
import {configPath, signingKeyFile} from '../repository/places.js'
import {isWithin, onDisk, realPath, toRaw} from '../repository/paths.js'

const TEMPLATE = /\.(example|examples|sample|template|tmpl|tpl|dist|defaults?|schema)$/i

/** Names that usually hold credentials. Case is ignored, as it is by some filesystems. */
export function isWithheld(name: RawPath): boolean {
  return /^\.(git$|env$|env\.)/i.test(name) && !TEMPLATE.test(name)
}

/** sfa's own files, which no push stores and no pull touches: the repository's and the signing keys. */
export class PrivatePaths {
  readonly #found: Array<{path: RawPath; dev: number; ino: number}>

  constructor(repositoryPaths: readonly string[]) {
    this.#found = [...repositoryPaths, configPath('keys'), ...signingKeyFile()].flatMap((given) => {
      try {
        const path = realPath(toRaw(given))
        const {dev, ino} = statSync(onDisk(path))
        return {path, dev, ino}
      } catch {
        // What cannot be reached cannot be met.
        return []
      }
    })
  }

  /** Compares inodes, so that a bind mount or a hard link is recognised too. */
  includes(stats: Stats): boolean {
    return this.#found.some(({dev, ino}) => ino === stats.ino && dev === stats.dev)
  }

  contains(resolvedPath: RawPath): boolean {
    return this.#found.some(({path}) => isWithin(resolvedPath, path))
  }
}

import {existsSync} from 'node:fs'
import {noise, snapshot} from '../../support/disk.js'
import {lookAlike} from '../../support/look-alikes.js'

const BLOCK_BYTES = 96 * 1024
const block = (number) => noise(BLOCK_BYTES, `block ${number}`)

/** Few enough that a build which gc is freeing is soon pushed again. */
export const BUILDS = 24

/** Directories to push. Each shares whole files with some others, the chunks of a large file with its neighbours, and a look-alike with all. */
export function builds(w) {
  const path = (number) => w.path('builds', String(number))
  return {
    source(number) {
      if (existsSync(path(number))) return path(number)
      return w.tree(`builds/${number}`, {
        'README.md': 'The same in every build\n',
        'bin/app': {content: Buffer.concat([0, 1, 2].map((i) => block(number + i))), mode: 0o755},
        'lib/shared': noise(20_000, `library ${number % 5}`),
        'lib/own': noise(20_000, `own ${number}`),
        'lib/alike': lookAlike(150_000, number),
        latest: {link: 'bin/app'},
      })
    },
    expected: (number) => snapshot(path(number)),
  }
}

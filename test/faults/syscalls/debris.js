import {existsSync, lstatSync, readdirSync, readFileSync, utimesSync} from 'node:fs'
import {basename, join} from 'node:path'
import {gc} from 'sfa'
import * as assert from 'uvu/assert'
import {FileLock} from '#src/platform/lock.js'
import {HOUR} from '../../support/artifacts.js'

/** What a repository holds when nothing is running and gc has been through. */
const LASTING = {
  store:
    /^(format|journal|lock|gc\.lock|reserve|examined|index\/(data\.mdb|lock\.mdb|witness)|packs\/(\.store|\w+\.pack))$/,
  remote: /^(format|clock|survey|(refs|aliases|packs|maps|locks|hints)\/.*)$/,
}

function filesIn(root) {
  return readdirSync(root, {recursive: true}).filter((name) => lstatSync(join(root, name)).isFile())
}

/** Runs gc everywhere, asserts that no stray file is left, and returns how many bytes the packs and maps take. */
export function collectDebris(site) {
  return site.use(async (opened) => {
    let bytes = 0
    for (const where of ['store', 'remote'].filter((where) => existsSync(site[where]))) {
      const root = site[where]
      if (where === 'remote') letIntentsLapse(root)
      await gc(opened[where], opened.control)
      // This process has the index open.
      const files = filesIn(root).filter((name) => !(name.endsWith('.open') && FileLock.isHeld(join(root, name))))
      const journal = where === 'store' && readFileSync(join(root, 'journal'), 'latin1')
      const unlisted = (name) => journal && name.endsWith('.pack') && !journal.includes(basename(name, '.pack'))
      const stray = files.filter((name) => !LASTING[where].test(name) || unlisted(name))
      assert.is(stray.length, 0, `gc left ${stray} in the ${where}`)
      for (const name of files) if (/^(packs|maps)\//.test(name)) bytes += lstatSync(join(root, name)).size
    }
    return bytes
  })
}

/** A writer that died protects its files for 24 hours. */
function letIntentsLapse(remote) {
  const then = new Date(Date.now() - 25 * HOUR)
  for (const name of filesIn(remote)) utimesSync(join(remote, name), then, then)
}

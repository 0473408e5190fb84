// Makes the frozen sample of wide frames in the directory that is named. See fixtures/README.md.
import {execFileSync} from 'node:child_process'
import {mkdirSync, mkdtempSync, rmSync, writeFileSync} from 'node:fs'
import {tmpdir} from 'node:os'
import {join, resolve} from 'node:path'
import {gc, openRemote, openStore, push} from 'sfa'
import {sha256, writeTree} from '../support/disk.js'
import {lookAlike} from '../support/look-alikes.js'

const target = resolve(process.argv[2])
mkdirSync(target)
const scratch = mkdtempSync(join(tmpdir(), 'sfa-freeze-'))
process.env.SFA_CONFIG_DIR = join(scratch, 'config')
const builds = [1, 2, 3, 4].map((build) =>
  Buffer.concat([1, 2, 3, 4, 5, 6, 7, 8].map((part) => lookAlike(40_000, 10 * build + part))),
)

for (const [kind, open] of Object.entries({store: (path) => openStore({path}), remote: openRemote})) {
  const repository = await open(join(scratch, kind))
  for (const app of builds) await push(repository, writeTree(join(scratch, 'dist'), {app}), {name: 'app'})
  // A stat cache would name this machine's paths.
  await gc(repository, {aggressive: true, compact: true})
  await repository.close()
  execFileSync('tar', ['--format=pax', '--numeric-owner', '-czf', join(target, `${kind}.tar.gz`), '-C', scratch, kind])
}
const expected = Object.fromEntries(builds.map((app, i) => [`app@${i + 1}:app`, sha256(app)]))
writeFileSync(join(target, 'expected.json'), `${JSON.stringify(expected, undefined, 2)}\n`)
rmSync(scratch, {recursive: true})

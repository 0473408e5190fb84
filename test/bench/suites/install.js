// Times a new runner from the archive to its first push, and weighs what npm installs.
import {execFileSync} from 'node:child_process'
import {mkdirSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'
import {buildArchive, checkout} from '../../package/archives.js'
import {footprint, LIMITS} from '../../package/footprint.js'
import {NPM_ENVIRONMENT} from '../corpus.js'
import {measure, median} from '../measure.js'
import {atMost, section, table} from '../report.js'
import {smallSite} from '../small-site.js'

/** Without the code cache is how a runner starts whose Node is not the one that built the archive. */
const UNPACKING = {'with the code cache': [], 'without the code cache': ['--exclude', '*.cache']}

function timeFirstPush(archive, tarFlags, site, cwd) {
  mkdirSync(cwd)
  const script = 'site=$1 && shift && tar -xzf "$@" && sfa/bin/sfa push "$site" --remote ./remote'
  const env = {SFA_STORE: join(cwd, 'store'), SFA_CONFIG_DIR: join(cwd, 'config')}
  return measure(['sh', '-c', script, 'sh', site, archive, ...tarFlags], {cwd, env}).seconds
}

function installTarball(project) {
  const npm = (cwd, ...args) =>
    execFileSync('npm', [...args, '--silent', '--prefix', cwd], {cwd, env: NPM_ENVIRONMENT, encoding: 'utf8'})
  mkdirSync(project)
  writeFileSync(join(project, 'package.json'), '{"private": true}')
  npm(
    project,
    'install',
    '--no-audit',
    '--prefer-offline',
    `./${npm(checkout, 'pack', '--pack-destination', project).trim()}`,
  )
  return footprint(project)
}

export function install({tools, runs, scratch}) {
  if (!tools.some(({name}) => name === 'sfa')) return {sections: [], targets: []}
  console.error('Timing an install')
  const [archive, site] = [buildArchive(scratch), smallSite(join(scratch, 'site')).root]
  const times = Object.entries(UNPACKING).map(([how, flags]) => {
    const once = (_, run) => timeFirstPush(archive, flags, site, join(scratch, `${how} ${run}`))
    return [`Seconds from the archive to a first push, ${how}`, 3, median(Array.from({length: runs}, once))]
  })
  const {packages, megabytes} = installTarball(join(scratch, 'project'))
  const figures = [
    ...times,
    ['Packages that npm installs', LIMITS.packages, packages.length],
    ['MB that they take on disk', LIMITS.megabytes, megabytes],
  ]
  const rows = figures.map(([what, , figure]) => [what, String(Number(figure.toFixed(2)))])
  return {
    sections: [section('Installing', table(['Figure', 'Measured'], rows))],
    targets: figures.map((figure) => atMost(...figure)),
  }
}

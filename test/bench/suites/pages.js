// The time of each web page in a store of 100,000 versions with an artifact of 500,000 files, and in a tenth of that.
import {execFileSync} from 'node:child_process'
import {mkdirSync, writeFileSync} from 'node:fs'
import {join} from 'node:path'
import {setTimeout} from 'node:timers/promises'
import {cached} from '../large-data.js'
import {writeManyVersions, writeWideVersions} from '../many-versions.js'
import {alternate, median} from '../measure.js'
import {atMost, section, table} from '../report.js'
import {sfa, startServer} from '../server.js'

const SIZES = {tenth: {versions: 10_000, files: 50_000}, full: {versions: 100_000, files: 500_000}}
const RUNS_FACTOR = 7
const DEEP = 'packages/package-0/feature-0'

const PAGES = {
  'The newest versions': '',
  'By name': '?name=project-7',
  'By a label that one has': '?label=run%3D5000',
  'By name and branch': '?name=project-7&branch=main',
  'By age': '?age=>30d',
  'By a glob that none matches': '?name=*absent*',
  'For a token that reads one name': '',
  'A version of all the files': 'artifact?ref=wide@2',
  'Its largest directory': 'artifact?ref=wide@2&path=packages',
  'A file in it': `artifact?ref=wide@2&path=${DEEP}/module-0.js`,
  'Its comparison with the one before': 'compare?from=wide@1&to=wide@2',
  'The changed lines': `compare?from=wide@1&to=wide@2&path=${DEEP}/module-0.js`,
  'All the files in one directory': 'artifact?ref=flat',
  'A file in that': 'artifact?ref=flat&path=module-49999.js',
  'The end of a log of 100 MB': 'artifact?ref=log:build.log',
  Pins: 'pins',
  Tasks: 'tasks',
  'A task': 'task?name=bench',
  Storage: 'storage',
}

async function prepare(dir, store, {versions, files}) {
  execFileSync('cp', [
    '-a',
    await cached(dir, `large-store-${versions}`, (path) => writeManyVersions(path, versions)),
    store,
  ])
  sfa(store, ['reindex'])
  await writeWideVersions(store, files)
  const cwd = `${store}.work`
  mkdirSync(cwd)
  writeFileSync(
    join(cwd, 'build.log'),
    Array.from(
      {length: 2_000_000},
      (_, i) => `[${String(i).padStart(8)}] compiled another module without errors\n`,
    ).join(''),
  )
  sfa(store, ['push', cwd, '--name', 'log', '--pin', 'log'])
  for (const phase of ['build', 'lint', 'test'])
    sfa(store, ['run', '--task', 'bench', '--phase', phase, '--', 'echo', phase], {cwd})
  const narrow = sfa(store, ['token', 'create', '--read', 'project-7/**'])
  return {...(await startServer(store)), narrow}
}

export async function pages({runs, scratch, dir}) {
  const servers = {}
  const samples = new Map(Object.keys(PAGES).map((name) => [name, {tenth: [], full: []}]))
  try {
    for (const [size, counts] of Object.entries(SIZES)) {
      console.error(`pages: preparing the ${size} size`)
      const server = (servers[size] = await prepare(dir, join(scratch, size), counts))
      const started = performance.now()
      while ((await server.time('storage')).isWaiting) await setTimeout(500)
      server.measuring = (performance.now() - started) / 1000
    }
    for (const [name, address] of Object.entries(PAGES)) {
      for (const [size] of alternate(Object.keys(SIZES), RUNS_FACTOR * runs)) {
        const server = servers[size]
        const {ms} = await server.time(address, name.includes('token') ? server.narrow : undefined)
        samples.get(name)[size].push(ms)
      }
    }
  } finally {
    for (const server of Object.values(servers)) await server.stop()
  }
  const results = Array.from(samples, ([name, {tenth, full}]) => ({
    name,
    first: full[0],
    tenth: median(tenth),
    full: median(full),
  }))
  const rows = results.map(({name, first, tenth, full}) => [
    name,
    ...[tenth, full, first].map((ms) => ms.toFixed(1)),
    (full / tenth).toFixed(2),
  ])
  const measuring = `Storage is first measured in the background, which takes ${servers.full.measuring.toFixed(0)} s.`
  return {
    sections: [
      section(
        'Pages, in milliseconds',
        `${table(['Page', 'A tenth', 'Full size', 'First time', 'Growth'], rows)}\n\n${measuring}`,
      ),
    ],
    targets: results.flatMap(({name, tenth, full}) => [
      atMost(`${name}, in ms`, 100, full),
      atMost(`${name}, of its time at a tenth`, 1.3, full / tenth),
    ]),
  }
}

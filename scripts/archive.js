// Packs the last build as an archive for each platform, which runs with only Node. docs/install.md describes them.
import {execSync} from 'node:child_process'
import {createHash} from 'node:crypto'
import {mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs'
import {tmpdir} from 'node:os'
import {join, resolve} from 'node:path'
import {parseArgs, promisify} from 'node:util'
import {gzip} from 'node:zlib'
import {tar} from './tar.js'

/** Each is Node's `process.platform` and `process.arch`. */
const TARGETS = ['darwin-arm64', 'darwin-x64', 'linux-arm64', 'linux-x64', 'win32-x64']
const USAGE = `Usage: npm run archive -- [--out DIR] [${TARGETS.join(' | ')}]...`

const checkout = join(import.meta.dirname, '..')
const readJson = (name) => JSON.parse(readFileSync(join(checkout, name), 'utf8'))
const {name, version, description, engines, imports, oclif} = readJson('package.json')
const lmdbPackage = (target) => `@lmdb/lmdb-${target}`

function parseOptions() {
  const {values, positionals} = parseArgs({options: {out: {type: 'string'}}, allowPositionals: true})
  const unknown = positionals.find((target) => !TARGETS.includes(target))
  if (unknown !== undefined) throw new Error(`There is no archive for "${unknown}"`)
  return {
    // npm runs a script in the project, and says in INIT_CWD where it was called.
    out: values.out ? resolve(process.env.INIT_CWD ?? '', values.out) : join(checkout, 'archives'),
    targets: TARGETS.filter((target) => positionals.length === 0 || positionals.includes(target)),
  }
}

/** Has npm install LMDB's binaries in `project`, and verify them against the hashes in sfa's lock file. */
function installLmdb(project, targets) {
  const locked = readJson('package-lock.json').packages
  const [dependencies, packages] = [{}, {}]
  for (const name of targets.map(lmdbPackage)) {
    const {version, integrity} = locked[`node_modules/${name}`]
    if (!integrity) throw new Error(`package-lock.json has no hash of ${name}`)
    dependencies[name] = version
    // Without `os` and `cpu`, npm installs the package on any machine.
    packages[`node_modules/${name}`] = {version, integrity}
  }
  const lock = {lockfileVersion: 3, packages: {'': {dependencies}, ...packages}}
  writeFileSync(join(project, 'package.json'), JSON.stringify({dependencies}))
  writeFileSync(join(project, 'package-lock.json'), JSON.stringify(lock))
  const flags = '--global=false --prefix . --ignore-scripts --prefer-offline --no-audit --no-fund'
  execSync(`npm ci ${flags}`, {cwd: project, stdio: ['ignore', 'ignore', 'inherit']})
}

function filesOf(target, project) {
  const file = (path, content, mode = 0o644) => ({path: `sfa/${path}`, bytes: Buffer.from(content), mode})
  const copies = (root, directory, isWanted) =>
    readdirSync(join(root, directory))
      .filter(isWanted)
      .map((name) => `${directory}/${name}`)
      .map((path) => file(path, readFileSync(join(root, path)), path === 'dist/sfa.cjs' ? 0o755 : 0o644))
  // The names of the lock binaries and of the code caches end with their platform.
  // A runner would take longer to download the bundles of single commands than they save it.
  const isForCommand = (name) =>
    !name.startsWith('cli-') && (/\.(cjs|wasm|txt)$/.test(name) || name.includes(`-${target}.`))
  // The Node-API builds fit every Node. For Linux there is one for glibc and one for musl.
  const isForAnyNode = (name) => name === 'package.json' || name.startsWith('node.napi.')
  const manifest = {name, version, description, type: 'commonjs', engines, imports, oclif}
  return [
    file('package.json', JSON.stringify(manifest, null, 2)),
    file('bin/sfa', "#!/usr/bin/env node\nrequire('../dist/sfa.cjs')\n", 0o755),
    file('bin/sfa.cmd', '@node "%~dp0..\\dist\\sfa.cjs" %*\r\n'),
    ...copies(checkout, 'dist', isForCommand),
    ...copies(project, `node_modules/${lmdbPackage(target)}`, isForAnyNode),
  ]
}

async function writeArchives({out, targets}) {
  const project = mkdtempSync(join(tmpdir(), 'sfa-archive-'))
  try {
    installLmdb(project, targets)
    mkdirSync(out, {recursive: true})
    const sums = targets.map(async (target) => {
      const archive = `sfa-${version}-${target}.tar.gz`
      const bytes = await promisify(gzip)(tar(filesOf(target, project)))
      writeFileSync(join(out, archive), bytes)
      console.log(join(out, archive))
      return `${createHash('sha256').update(bytes).digest('hex')}  ${archive}\n`
    })
    writeFileSync(join(out, 'SHA256SUMS'), (await Promise.all(sums)).join(''))
  } finally {
    rmSync(project, {recursive: true})
  }
}

let options
try {
  options = parseOptions()
} catch (error) {
  console.error(`${error.message}\n${USAGE}`)
  process.exit(2)
}
await writeArchives(options)

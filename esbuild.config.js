import {createHash} from 'node:crypto'
import {chmodSync, readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs'
import {sep} from 'node:path'
import {build} from 'esbuild'
import loadWabt from 'wabt'
import {growCodeCache} from './scripts/code-cache.js'
import {licenseNotices} from './scripts/licenses.js'
import {dropUnused, lazyBuiltins} from './scripts/start-up.js'
import {
  binaries,
  copyBinaries,
  ed25519Bundle,
  vendorPoints,
  vendorsForCli,
  vendorsForLibrary,
} from './scripts/vendors.js'

const shared = {platform: 'node', target: 'node20.19', logLevel: 'warning'}

/** CommonJS, because only a script can be loaded with V8's code cache. */
const bundled = {
  ...shared,
  format: 'cjs',
  outdir: 'dist',
  outExtension: {'.js': '.cjs'},
  bundle: true,
  minifyWhitespace: true,
  legalComments: 'eof',
  metafile: true,
  // oclif asks for TypeScript only to run sources, and zstd for its module in this way only in a browser.
  external: ['typescript', '*.wasm'],
  supported: {'dynamic-import': false},
  define: {
    'import.meta.url': '__filename',
    'import.meta.dirname': '__dirname',
    // sfa checks Node's version itself, and oclif would load a whole package to do so at every start.
    'process.env.OCLIF_DISABLE_ENGINE_WARNING': '"1"',
  },
}

/** The TypeScript files under a directory, with `/` between names on every system. */
const sourcesIn = (directory) =>
  readdirSync(directory, {recursive: true})
    .filter((path) => /(?<!\.d)\.ts$/.test(path))
    .map((path) => path.replaceAll(sep, '/'))
    .sort()

/** The commands that pipelines run most. Each also has a bundle of its own, which is half the size and starts sooner. */
const OWN_BUNDLES = ['push', 'pull']

const commandTable = (contents) => ({
  name: 'command-table',
  setup({onResolve, onLoad}) {
    onResolve({filter: /^command-table$/}, ({path}) => ({path, namespace: path}))
    onLoad({filter: /./, namespace: 'command-table'}, () => ({contents, resolveDir: '.'}))
  },
})

const loaderOf = (path) => `'${path.slice(0, -3).replace('/', ':')}': () => require('./commands/${path}').default`
const allCommands = commandTable(`export const LOADERS = {${sourcesIn('commands').map(loaderOf).join(', ')}}`)
const onlyCommand = (id) =>
  commandTable(`import command from './commands/${id}.ts'; export const LOADERS = {${id}: () => command}`)

rmSync('dist', {recursive: true, force: true})

// The library keeps one module for each source file. The CLI and its threads are bundled, because loading some
// hundreds of modules would take longer than most commands do.
const modules = sourcesIn('src').map((path) => `src/${path}`)
const entryPoints = {
  cli: 'src/cli/run.ts',
  thread: 'src/files/threads/main.ts',
  'index-check': 'src/store/index/check-main.ts',
}
const [, ...bundles] = await Promise.all([
  build({...shared, format: 'esm', entryPoints: modules, outdir: 'dist/src', plugins: [vendorsForLibrary]}),
  build({...bundled, entryPoints, plugins: [allCommands, lazyBuiltins, vendorsForCli]}),
  ...OWN_BUNDLES.map((id) =>
    build({
      ...bundled,
      entryPoints: {[`cli-${id}`]: entryPoints.cli},
      plugins: [onlyCommand(id), dropUnused, lazyBuiltins, vendorsForCli],
    }),
  ),
  build({...bundled, entryPoints: vendorPoints, minify: true, keepNames: true, plugins: [binaries]}),
  build({...shared, ...ed25519Bundle}),
])
copyBinaries()

// Node reads ASCII several times as fast as other text. esbuild escapes all but what is in regular expressions.
const outputs = bundles.flatMap(({metafile}) => Object.keys(metafile.outputs)).sort()
for (const path of outputs) {
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
  writeFileSync(path, readFileSync(path, 'utf8').replace(/[\u0080-\uffff]/g, escape))
}

const buildId = outputs.reduce((hash, path) => hash.update(readFileSync(path)), createHash('sha256')).digest('hex')
const define = {...bundled.define, BUILD_ID: `"${buildId.slice(0, 12)}"`, OWN_BUNDLES: JSON.stringify(OWN_BUNDLES)}
await build({...bundled, entryPoints: {sfa: 'src/cli/launch.ts'}, define})
chmodSync('dist/sfa.cjs', 0o755)

writeFileSync(
  'dist/BUNDLED-LICENSES.txt',
  licenseNotices(bundles.flatMap(({metafile}) => Object.keys(metafile.inputs))),
)

const wabt = await loadWabt()
const gear = wabt.parseWat('gear.wat', readFileSync('src/format/objects/gear.wat', 'utf8'))
gear.validate()
writeFileSync('dist/gear.wasm', gear.toBinary({}).buffer)

growCodeCache()

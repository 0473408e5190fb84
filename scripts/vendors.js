// The packages that are built into bundles of their own, `dist/vendor-NAME.cjs`. The CLI loads one only when it needs
// it, and the library uses the same files, so that few packages are installed with sfa.
import {cpSync, readdirSync, readFileSync} from 'node:fs'
import {resolve} from 'node:path'

const VENDORS = {
  diff: 'diff',
  git: 'isomorphic-git',
  hono: 'hono',
  jose: 'jose',
  lmdb: 'lmdb',
  locks: 'fs-native-extensions',
  mcp: '@modelcontextprotocol/server',
  metrics: 'prom-client',
  mime: 'mime',
  progress: 'cli-progress',
  s3: '@aws-sdk/client-s3',
  sshpk: 'sshpk',
  undici: 'undici',
  yaml: 'yaml',
  zstd: '@foxglove/wasm-zstd',
}
/** The bundles that are more than a package's main module. */
const ENTRIES = {
  ...Object.fromEntries(
    ['diff', 'hono', 'jose', 'mcp', 'metrics', 'mime'].map((name) => [name, `./scripts/shims/${name}.js`]),
  ),
  lmdb: './node_modules/lmdb/dist/index.cjs',
}

const vendorOf = (specifier) =>
  Object.keys(VENDORS).find((name) => specifier === VENDORS[name] || specifier.startsWith(`${VENDORS[name]}/`))

export const vendorPoints = Object.entries(VENDORS).map(([name, from]) => ({
  in: ENTRIES[name] ?? from,
  out: `vendor-${name}`,
}))

const ED25519 = '@noble/curves/ed25519.js'

/** How to build the one curve that `sfa/verify` needs of a large package. It is an ES module, which runs without Node. */
export const ed25519Bundle = {
  stdin: {contents: `export {ed25519} from '${ED25519}'`, resolveDir: '.'},
  outfile: 'dist/ed25519.js',
  format: 'esm',
  bundle: true,
  external: ['@noble/hashes'],
  metafile: true,
}

/** The specifier in a static import, a dynamic import, or a call of `createRequire`'s result. */
const SPECIFIER = /(?<=(?:\bfrom |\bimport\(|createRequire\(import\.meta\.url\)\()')[^']+/g

const rewrite = ({onLoad}, filter, change) =>
  onLoad({filter}, ({path}) => ({contents: change(readFileSync(path, 'utf8')), loader: 'default'}))

export const vendorsForLibrary = {
  name: 'vendors-for-library',
  setup(build) {
    const redirect = (from) => {
      if (from === ED25519) return '#ed25519'
      return vendorOf(from) ? `#vendor/${vendorOf(from)}` : from
    }
    rewrite(build, /\.ts$/, (text) => text.replace(SPECIFIER, redirect))
  },
}

export const vendorsForCli = {
  name: 'vendors-for-cli',
  setup(build) {
    // esbuild follows only a plain `require`.
    rewrite(build, /\.ts$/, (text) => text.replaceAll('createRequire(import.meta.url)(', 'require('))
    const filter = new RegExp(`^(${Object.values(VENDORS).join('|')})($|/)`)
    build.onResolve({filter}, ({path}) => ({path: `./vendor-${vendorOf(path)}.cjs`, external: true}))
  },
}

/** Tells the bundled packages where their binaries are. It depends on their layout, so their versions are exact. */
export const binaries = {
  name: 'binaries',
  setup(build) {
    rewrite(build, /lmdb[\\/]dist[\\/]index\.cjs$/, (text) =>
      text.replaceAll("'file:' + __filename", "require('node:url').pathToFileURL(__filename)"),
    )
    build.onResolve({filter: /^node-gyp-build-optional-packages$/}, () => ({
      path: resolve('scripts/shims/lmdb-binary.cjs'),
    }))
    build.onResolve({filter: /^\.\/binding$/}, ({importer}) =>
      importer.includes('fs-native-extensions') ? {path: resolve('scripts/shims/locks-binary.cjs')} : undefined,
    )
    // sfa stores plain bytes, so lmdb's serialiser can do without its own native part.
    build.onResolve({filter: /^msgpackr$/}, ({resolveDir}) =>
      build.resolve('msgpackr/unpack', {resolveDir, kind: 'import-statement'}),
    )
  },
}

/** Copies the small binaries into `dist`. LMDB's are large, so npm installs the one package of them that fits. */
export function copyBinaries() {
  cpSync('node_modules/@foxglove/wasm-zstd/dist/wasm-zstd.wasm', 'dist/wasm-zstd.wasm')
  const prebuilds = 'node_modules/fs-native-extensions/prebuilds'
  for (const target of readdirSync(prebuilds).filter((name) => /^(linux|darwin|win32)-/.test(name))) {
    cpSync(`${prebuilds}/${target}/fs-native-extensions.node`, `dist/locks-${target}.node`)
  }
}

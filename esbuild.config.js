import {chmodSync, readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs'
import {build} from 'esbuild'
import loadWabt from 'wabt'

const shared = {platform: 'node', format: 'esm', target: 'node20.19', logLevel: 'warning'}
const sources = readdirSync('src', {recursive: true}).filter((path) => /(?<!\.d)\.ts$/.test(path))

rmSync('dist', {recursive: true, force: true})

// The library keeps one module per source file.
await build({...shared, entryPoints: sources.map((path) => `src/${path}`), outdir: 'dist/src'})

// The CLI and its threads are bundled, because loading a hundred modules would double their start-up time.
await build({
  ...shared,
  entryPoints: {sfa: 'src/cli/main.ts', commands: 'commands/index.ts'},
  outdir: 'dist',
  bundle: true,
  splitting: true,
  packages: 'external',
})
await build({
  ...shared,
  entryPoints: {thread: 'src/files/thread.ts'},
  outdir: 'dist',
  bundle: true,
  packages: 'external',
})
chmodSync('dist/sfa.js', 0o755)

const wabt = await loadWabt()
const gear = wabt.parseWat('gear.wat', readFileSync('src/format/gear.wat', 'utf8'))
gear.validate()
writeFileSync('dist/gear.wasm', gear.toBinary({}).buffer)

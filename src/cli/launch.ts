#!/usr/bin/env node
// The `sfa` command. Compiling the bundles would take longer than most commands do, so V8's compiled form of each is
// kept beside it, for each build of Node that has run it with the right to write there.
import {accessSync, constants, existsSync, readFileSync, renameSync, rmSync, writeFileSync} from 'node:fs'
import {createRequire, Module} from 'node:module'
import {userInfo} from 'node:os'
import {dirname, join} from 'node:path'
import {Script} from 'node:vm'
import type * as Cli from './run.js'
import {mustRestartNode, restartNode, runtimeProblem} from './runtime.js'

/** A hash of the bundles. V8 checks only a source's length, so it would accept the cache of a build that was overwritten. */
declare const BUILD_ID: string
/** The commands that have a bundle with no other command in it. An archive has none of those. */
declare const OWN_BUNDLES: string[]

const require = createRequire(import.meta.url)

function compile(path: string): Script {
  const source = `(function (exports, module, require, __filename, __dirname) {${readFileSync(path, 'latin1')}\n})`
  const cache = `${path}.${BUILD_ID}-${process.version}-${process.platform}-${process.arch}.cache`
  const script = new Script(source, {filename: path, cachedData: existsSync(cache) ? readFileSync(cache) : undefined})
  // A cache holds the functions that have run by then, so the build adds to it over a few typical commands.
  if (script.cachedDataRejected === undefined || process.env.SFA_GROW_CODE_CACHE) {
    process.once('exit', () => save(script, cache))
  }
  return script
}

/** Saves a code cache. V8 may not check its content, so it gets its name only when it is whole and durable. */
function save(script: Script, cache: string): void {
  const temporary = `${cache}.${Math.random().toString(36).slice(2)}`
  try {
    accessSync(dirname(cache), constants.W_OK)
    writeFileSync(temporary, script.createCachedData(), {flush: true})
    renameSync(temporary, cache)
  } catch {
    if (existsSync(temporary)) rmSync(temporary)
  }
}

/** Loads a bundle with its code cache. It fills `require.cache` under `name`, since oclif loads the commands from there. */
function load(name: string, file = name): unknown {
  const path = join(import.meta.dirname, name)
  if (!require.cache[path]) {
    const module = (require.cache[path] = Object.assign(new Module(path), {loaded: true}))
    const within = Object.assign(
      (id: string): unknown => (id.startsWith('./vendor-') ? load(id) : require(id)),
      require,
    )
    const evaluate = compile(join(import.meta.dirname, file)).runInThisContext() as (...scope: unknown[]) => void
    evaluate(module.exports, module, within, path, dirname(path))
  }
  return require.cache[path].exports
}

// For a uid with no passwd entry, as under `docker run --user`, oclif and env-paths throw unless these are set.
if (!process.env.SHELL || !process.env.HOME) {
  try {
    userInfo()
  } catch {
    process.env.SHELL ??= 'sh'
    process.env.HOME ??= '/nonexistent'
  }
}

const problem = runtimeProblem()
if (problem !== undefined) {
  if (process.argv.includes('--json')) {
    console.log(JSON.stringify({error: {code: 'usage', message: problem, hint: null, details: {}}}))
  } else console.error(`error (usage): ${problem}`)
  process.exitCode = 2
} else if (mustRestartNode()) restartNode()
else {
  const argv = process.argv.slice(2)
  const own = `cli-${argv[0] ?? ''}.cjs`
  const file = OWN_BUNDLES.includes(argv[0]!) && existsSync(join(import.meta.dirname, own)) ? own : 'cli.cjs'
  void (load('cli.cjs', file) as typeof Cli).runCli(argv)
}

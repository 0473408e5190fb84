// Plugins that shorten the start of the CLI, by leaving out or putting off the code that a command does not use.
import {readFileSync} from 'node:fs'
import {createRequire} from 'node:module'
import {resolve} from 'node:path'

/** Drops the modules of the library that nothing calls. None has an effect by being loaded, which esbuild cannot tell. */
export const dropUnused = {
  name: 'drop-unused',
  setup({onResolve, onLoad}) {
    onResolve({filter: /^\.\.?\/.*\.js$/}, ({path, importer, resolveDir}) =>
      importer.endsWith('.ts') ? {path: resolve(resolveDir, path.replace(/js$/, 'ts')), sideEffects: false} : undefined,
    )
    onLoad({filter: /src[\\/]api[\\/][\w-]+\.ts$/}, ({path}) => ({
      contents: readFileSync(path, 'utf8').replace(/(?<=^export const \w+ = )(?=\w+\()/gm, '/* @__PURE__ */ '),
      loader: 'ts',
    }))
  },
}

/** The modules of Node that are imported at every start, and that most commands never call. */
const SELDOM_CALLED = /^(node:)?(child_process|perf_hooks|readline|stream\/consumers|worker_threads)$/

/** Loads those modules when one of their exports is first used. A Node without a code cache compiles each from source. */
export const lazyBuiltins = {
  name: 'lazy-builtins',
  setup({onResolve, onLoad}) {
    const namespace = 'lazy-builtin'
    onResolve({filter: SELDOM_CALLED}, (from) =>
      from.namespace === namespace ? {external: true} : {path: from.path, namespace},
    )
    onLoad({filter: /./, namespace}, ({path}) => {
      const getter = (name) => `get ${name}() { return require('${path}').${name} }`
      return {contents: `module.exports = {${Object.keys(createRequire(import.meta.url)(path)).map(getter)}}`}
    })
  },
}

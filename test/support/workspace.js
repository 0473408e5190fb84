import {spawn} from 'node:child_process'
import {join} from 'node:path'
import {fileURLToPath} from 'node:url'
import {openStore, SfaError} from 'sfa'
import * as assert from 'uvu/assert'
import {temporaryDirectory, writeTree} from './disk.js'

export const BIN = fileURLToPath(new URL('../../dist/sfa.cjs', import.meta.url))

/** How Node starts a warning of its own, such as one of a deprecation or of too many listeners. */
const NODE_WARNING = /^\(node:\d+\) .*/m

// No test may meet the user's own store, keys, remotes or cloud account.
for (const name of Object.keys(process.env)) {
  if (
    /^(SFA_|AWS_|GITHUB_|ACTIONS_ID_TOKEN_|GITLAB_CI$|BUILDKITE|(HTTPS?|ALL|NO)_PROXY$|NODE_EXTRA_CA_CERTS$)/i.test(
      name,
    )
  )
    delete process.env[name]
}

/** Sets variables of this process until the test ends. */
export function setEnv(t, variables) {
  for (const [name, value] of Object.entries(variables)) {
    const before = process.env[name]
    t.after(() => (before === undefined ? delete process.env[name] : (process.env[name] = before)))
    process.env[name] = value
  }
}

/** Does `work` with these variables set. */
export async function withEnv(variables, work) {
  const undo = []
  setEnv({after: (step) => undo.push(step)}, variables)
  try {
    return await work()
  } finally {
    for (const step of undo) step()
  }
}

/** A scratch directory with a place for a store, to be used through the library or the CLI. */
export function workspace(t) {
  const root = temporaryDirectory(t)
  const path = (...parts) => join(root, ...parts)
  const env = {...process.env, HOME: path('home'), SFA_STORE: path('store'), SFA_CONFIG_DIR: path('config')}

  /**
   * Starts the CLI. `done` resolves to its status, signal, stdout and stderr, and `json` if stdout is JSON. A warning
   * from Node fails the test.
   */
  function start(args, options = {}) {
    const [command, ...rest] = [...(options.prefix ?? []), process.execPath, BIN, ...args]
    const child = spawn(command, rest, {cwd: root, ...options, env: {...env, ...options.env}})
    t.after(() => child.kill('SIGKILL'))
    const [out, err] = [[], []]
    child.stdout?.on('data', (data) => out.push(data))
    child.stderr?.on('data', (data) => err.push(data))
    child.stdin?.on('error', () => undefined)
    const done = new Promise((resolve, reject) => {
      child.on('error', reject).on('close', (status, signal) => {
        const bytes = Buffer.concat(out)
        const [stdout, stderr] = [bytes.toString(), Buffer.concat(err).toString()]
        if (NODE_WARNING.test(stderr)) return reject(new Error(`sfa ${args.join(' ')} made Node warn:\n${stderr}`))
        const json = args.includes('--json') && stdout.startsWith('{') ? JSON.parse(stdout) : undefined
        resolve({status, signal, stdout, stderr, bytes, json})
      })
    })
    return {child, done}
  }

  return {
    path,
    env,
    start,
    after: t.after,
    /** Runs the CLI to its end, with `input` on stdin. */
    sfa(args, {input, ...options} = {}) {
      const {child, done} = start(args, options)
      child.stdin?.end(input)
      return done
    },
    tree: (name, entries) => writeTree(path(name), entries),
    async open(name = 'store', options = {}) {
      const store = await openStore({path: path(name), ...options})
      t.after(() => store.close())
      return store
    },
  }
}

/** Asserts that `work`, a promise or a function, fails with this SfaError code, and returns the error. */
export async function fails(code, work) {
  let outcome
  try {
    outcome = await (typeof work === 'function' ? work() : work)
  } catch (error) {
    if (!(error instanceof SfaError)) throw error
    assert.is(error.code, code, `Expected ${code}, got ${error.code}: ${error.message}`)
    return error
  }
  assert.unreachable(`Expected ${code}, got ${JSON.stringify(outcome)}`)
}

import {execFileSync, spawnSync} from 'node:child_process'
import {existsSync, readFileSync} from 'node:fs'
import {exportCheckpoint, generateKey, openRemote, push, run, saveCheckpoint} from 'sfa'
import {streamOf} from '../support/artifacts.js'
import {fails, workspace} from '../support/workspace.js'

/** Why tests that need this program cannot run, or false. */
export const without = (program) => Boolean(spawnSync(program, ['--help']).error) && `${program} is not installed`

export const tool = (program, args, options) =>
  execFileSync(program, args, {encoding: 'utf8', stdio: 'pipe', ...options})

/** Asserts that `work` fails with this code and this `details.reason`. */
export async function refused(code, reason, work) {
  const error = await fails(code, work)
  if (error.details.reason !== reason)
    throw new Error(`Expected ${reason}, got ${error.details.reason}: ${error.message}`)
  return error
}

/** Replaces every variable that the library takes keys and trust from. */
function setEnvironment(variables) {
  for (const name of ['SFA_CONFIG_DIR', 'SFA_SIGNING_KEY', 'SFA_TRUSTED_KEYS']) delete process.env[name]
  Object.assign(process.env, variables)
}

/** A workspace with several machines. The process's environment is that of the one last made or entered. */
export function machines(t) {
  const w = workspace(t)
  setEnvironment({SFA_CONFIG_DIR: w.path('config')})
  t.after(() => setEnvironment({}))
  let files = 0
  const newPath = () => w.path(`file-${++files}`)

  async function newKey() {
    const key = await generateKey({output: newPath()})
    return {...key, text: readFileSync(key.path, 'utf8')}
  }

  /** Each has its own store, configuration and working directory. `key: null` gives it no key. */
  async function machine(name, {key, trusts = []} = {}) {
    if (key === undefined) key = await newKey()
    const cwd = w.tree(`${name}/work`, {'input.txt': 'input'})
    const store = await w.open(`${name}/store`)
    const env = {
      SFA_CONFIG_DIR: w.path(name, 'config'),
      SFA_SIGNING_KEY: key?.path ?? '',
      SFA_TRUSTED_KEYS: trusts.map(({publicKey}) => publicKey).join('\n'),
    }
    const self = {
      key,
      cwd,
      store,
      env,
      config: (...parts) => w.path(name, 'config', ...parts),
      enter(variables) {
        setEnvironment({...env, ...variables})
        return self
      },
      save: (task, options) => saveCheckpoint(store, task, {cwd, ...options}),
      put: (artifact, content = artifact, options = {}) => push(store, streamOf(content), {name: artifact, ...options}),
      async envelope(task) {
        const path = newPath()
        await exportCheckpoint(store, task, path)
        return readFileSync(path, 'utf8')
      },
      /** Runs a phase, and says in `started` whether its command was. */
      async run(task, options) {
        const marker = newPath()
        const report = await run(store, ['touch', marker], {cwd, task, phase: 'p', input: ['input.txt'], ...options})
        return {...report, started: existsSync(marker)}
      },
    }
    return self.enter()
  }

  async function remote() {
    const opened = await openRemote(w.path('remote'), {retries: 0})
    t.after(() => opened.close())
    return opened
  }

  return {...w, newPath, newKey, machine, remote}
}

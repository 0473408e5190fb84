import {spawnSync} from 'node:child_process'
import {once} from 'node:events'
import {setTimeout} from 'node:timers/promises'
import {cat, createToken, list, openRemote, push, serve} from 'sfa'
import {label, storeWorkspace, streamOf} from '../support/artifacts.js'

/** Why tests that need this program cannot run, or false. */
export const without = (program) => Boolean(spawnSync(program, ['--help']).error) && `${program} is not installed`

export const put = (repository, name, content = name, options = {}) =>
  push(repository, streamOf(content), {name, ...options})

export const versionsOf = async (repository) => (await list(repository)).artifacts.map(label).sort()

export async function read(repository, ref) {
  const pieces = []
  for await (const bytes of cat(repository, ref)) pieces.push(Buffer.from(bytes))
  return Buffer.concat(pieces)
}

export async function connect(t, url, options) {
  const remote = await openRemote(url, {retries: 0, ...options})
  t.after(() => remote.close())
  return remote
}

/** A workspace whose `store` is a client's, beside the store `served` behind a server on loopback. `optionsOf` gives that server's options. */
export async function servedWorkspace(t, optionsOf = () => ({})) {
  const w = await storeWorkspace(t)
  const served = await w.open('served')
  const {token: admin} = await createToken(served, {admin: true})
  const log = []
  const options = {onLog: (entry) => log.push(entry), ...optionsOf(w)}
  let server = await serve(served, {listen: '127.0.0.1:0', ...options})
  t.after(() => server.close())
  const {url} = server
  return {
    ...w,
    served,
    url,
    admin,
    log,
    remote: await connect(t, url, {token: admin, retries: 1}),
    /** A client with a new token. `call` is one request of the protocol, for what the client would never send. */
    async client(rights) {
      const {token, id} = await createToken(served, rights)
      const post = (route, body) =>
        fetch(`${url}/v1/${route}`, {method: 'POST', headers: {authorization: `Bearer ${token}`}, body})
      const call = async (route, input) => (await post(route, JSON.stringify(input))).json()
      return {token, id, post, call, remote: await connect(t, url, {token, retries: 1})}
    },
    async restart() {
      await server.close()
      server = await serve(served, {...options, listen: new URL(url).host})
    },
  }
}

/** Each kind of remote, as a function that gives a workspace with an empty one as `target`. */
export const REMOTES = {
  async 'a directory'(t) {
    const w = await storeWorkspace(t)
    return {...w, target: await connect(t, w.path('remote'))}
  },
  async 'a server'(t) {
    const w = await servedWorkspace(t)
    return {...w, target: w.remote}
  },
}

export const REPOSITORIES = {
  async 'a store'(t) {
    const w = await storeWorkspace(t)
    return {...w, target: await w.open('target')}
  },
  ...REMOTES,
}

/** Starts `sfa serve` on the workspace's directory `served`. */
export async function startServer(w, flags = [], options = {}) {
  const {child, done} = w.start(['serve', '--root', 'served', '--listen', '127.0.0.1:0', ...flags], options)
  const ended = done.then(({stderr}) => [`The server ended: ${stderr}`])
  // The process that serves outlives its supervisor for a moment, and may still write to the directory.
  w.after(() => {
    child.kill('SIGKILL')
    return ended.catch(() => undefined)
  })
  const line = String(await Promise.race([once(child.stdout, 'data'), ended]))
  const [, url] = /^Listening on (\S+)\n$/.exec(line) ?? []
  if (!url) throw new Error(line)
  return {child, done, url}
}

/** What a server has written to stderr, apart from its log. */
export const withoutLog = (stderr) => stderr.replace(/^\{"event":.*\n/gm, '')

/** Polls until `read` gives something, and returns that. */
export async function eventually(read) {
  for (let result; ; await setTimeout(20)) if ((result = await read())) return result
}

import {awsEnvironment, NO_SEAWEEDFS, startSeaweedFs} from '../support/seaweedfs.js'
import {restic, SFA} from './tools.js'

const sfa = ({url, store}, ...args) => [...SFA, ...args, '--remote', url, '--store', store]
const resticOn = ({url, endpoint, cache}, ...args) =>
  restic({store: `s3:${endpoint}/${url.slice('s3://'.length)}`, cache}, ...args)

/** As in TOOLS, but a place also has the `url` of a remote and the `endpoint` that serves it. */
const COMMANDS = {
  sfa: {
    push: (place) => sfa(place, 'push', '.', '--name', 'bench'),
    pull: (place) => sfa(place, 'pull', 'bench', place.restored),
    pullFile: (place, path) => sfa(place, 'pull', `bench:${path}`, `${place.restored}/${path}`),
  },
  restic: {
    init: (place) => resticOn(place, 'init'),
    push: (place) => resticOn(place, 'backup', '.'),
    pull: (place) => resticOn(place, 'restore', 'latest', '--target', place.restored),
    pullFile: (place, path) =>
      resticOn(place, 'restore', 'latest', '--target', place.restored, '--include', `/${path}`),
  },
}

/** Those of `tools` that can be measured on S3 here. */
export function s3Tools(tools) {
  if (NO_SEAWEEDFS) {
    console.error(`Leaving out S3: ${NO_SEAWEEDFS}. It is the package seaweedfs on conda-forge.`)
    return []
  }
  return tools
    .filter(({name}) => name in COMMANDS)
    .map(({name, env}) => ({name, envFor: (endpoint) => ({...env, ...awsEnvironment(endpoint)}), ...COMMANDS[name]}))
}

export async function withSeaweedFs(use) {
  const server = await startSeaweedFs()
  try {
    return await use(server)
  } finally {
    server.stop()
  }
}

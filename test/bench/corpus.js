import {execFileSync} from 'node:child_process'
import {createCipheriv} from 'node:crypto'
import {appendFileSync, existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync} from 'node:fs'
import {join} from 'node:path'

/** For npm, which may need a proxy or a certificate. The helpers of the tests clear those when they are loaded, after this. */
export const NPM_ENVIRONMENT = {...process.env}

const MIB = 1024 * 1024
/** How many builds a history has. */
export const BUILDS = 10
const TREE = ['next@14.2.15', 'aws-sdk@2.1691.0', 'date-fns@3.6.0', 'rxjs@7.8.1', 'lodash@4.17.21', 'core-js@3.38.1']
const PLATFORMS = ['linux-x64-gnu', 'linux-x64-musl', 'darwin-arm64', 'win32-x64-msvc']
const RELEASES = ['5.4.2', '5.4.3', '5.4.4', '5.4.5', '5.5.2', '5.5.3', '5.5.4', '5.6.2', '5.6.3', '5.7.2']

/** A cipher's key stream does not compress, and is the same on every machine. */
export const keyStream = () => createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16))

const BUILDERS = {
  tree(root) {
    for (const release of TREE) unpack(release, join(root, release.split('@')[0]))
  },
  binary(root) {
    for (const platform of PLATFORMS) unpack(`@next/swc-${platform}@14.2.15`, join(root, `swc-${platform}`))
  },
  random(root) {
    const cipher = keyStream()
    const zeros = Buffer.alloc(16 * MIB)
    for (let size = 0; size < 1024 * MIB; size += zeros.length) {
      appendFileSync(join(root, 'weights.bin'), cipher.update(zeros))
    }
  },
  series(root) {
    for (const release of RELEASES) unpack(`typescript@${release}`, join(root, release))
  },
  site: releases((build) => `@vitest/ui@4.1.${build}`),
  native: releases((build) => `@esbuild/linux-x64@0.25.${build + 3}`),
  library: releases((build) => `core-js@3.${build + 30}.0`),
  jar: archives('find . -type f | LC_ALL=C sort | zip -qX "$1/app.zip" -@'),
  layer: archives('tar --sort=name -cf "$1/layer.tar" .'),
}

export const WORKLOADS = ['tree', 'binary', 'random', 'series']
export const HISTORIES = ['series', 'site', 'native', 'library', 'jar', 'layer']

function releases(releaseOf) {
  return (root) => {
    for (let build = 0; build < BUILDS; build++) unpack(releaseOf(build), join(root, String(build)))
  }
}

/** Archives of thousands of small files. From build to build one file gains a line, and all get a new time. */
function archives(command) {
  return (root) => {
    const cwd = join(root, 'files')
    unpack('date-fns@3.6.0', cwd)
    for (let build = 0; build < BUILDS; build++) {
      appendFileSync(join(cwd, 'add.js'), `// ${build}\n`)
      const script = `mkdir "$1" && find . -exec touch -d "2025-01-1${build} 12:00" {} + && ${command}`
      execFileSync('sh', ['-ec', script, 'sh', join(root, String(build))], {cwd})
    }
    rmSync(cwd, {recursive: true})
  }
}

/** Builds a workload unless `corpus` has it. Its `versions` are the directories to push, in order. */
export function prepareWorkload(corpus, name) {
  const root = join(corpus, name)
  if (!existsSync(root)) {
    console.error(`Building ${root}`)
    // Only a finished workload gets its name, so an interrupted build is never reused.
    const partial = `${root}.partial`
    rmSync(partial, {recursive: true, force: true})
    mkdirSync(partial, {recursive: true})
    BUILDERS[name](partial)
    renameSync(partial, root)
  }
  const builds = HISTORIES.includes(name) ? readdirSync(root).sort() : ['']
  return {name, root, versions: builds.map((build) => join(root, build))}
}

function unpack(release, destination) {
  mkdirSync(destination)
  const downloads = mkdtempSync(`${destination}-`)
  execFileSync('npm', ['pack', '--loglevel=error', release], {
    cwd: downloads,
    env: NPM_ENVIRONMENT,
    stdio: ['ignore', 'ignore', 'inherit'],
  })
  const tarball = join(downloads, readdirSync(downloads)[0])
  execFileSync('tar', ['-xzf', tarball, '-C', destination, '--strip-components=1', '--no-same-owner'])
  rmSync(downloads, {recursive: true})
}

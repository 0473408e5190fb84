import {noise} from './disk.js'

/** Incompressible bytes that differ from those of any other `build` once in every 2,000, so that no chunk is the same. */
export function lookAlike(length, build, seed = 'look-alike') {
  const bytes = noise(length, seed)
  for (let at = 0; at + 4 <= length; at += 2000) bytes.writeUInt32LE(build, at)
  return bytes
}

/** A build with a large and a small look-alike, a file that never changes, and one that is like no other. */
export const filesOfLookAlike = (build, length = 600_000, seed = 'app') => ({
  'bin/app': {content: lookAlike(length, build, seed), mode: 0o755},
  [`assets/main-${build}.js`]: lookAlike(20_000, build, `${seed} script`),
  LICENSE: noise(3000, `${seed} licence`),
  'build-id': noise(100, `${seed} ${build}`),
})

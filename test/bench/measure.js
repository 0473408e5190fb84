import {execFileSync, spawnSync} from 'node:child_process'

/** Settings that would send a tool elsewhere or slow it down: Node reads extra certificates at every start. */
const FOREIGN = /^(SFA_|RESTIC_|ZSTD_|TAR_OPTIONS$|NODE_OPTIONS$|NODE_EXTRA_CA_CERTS$)/
const ENVIRONMENT = Object.fromEntries(Object.entries(process.env).filter(([name]) => !FOREIGN.test(name)))

/** Node cannot read a child's resource usage, so GNU time does. */
export const canMeasure = () => spawnSync('time', ['-f', '%M', 'true']).status === 0

/** Runs a command to its end. Returns its wall-clock `seconds`, and the peak `memory` of its largest process. */
export function measure(command, {cwd, env} = {}) {
  // Otherwise this command would pay for what the last one left unwritten.
  execFileSync('sync')
  const started = performance.now()
  const {status, stderr, error} = spawnSync('time', ['-f', '\\n%M', ...command], {
    cwd,
    env: {...ENVIRONMENT, ...env},
    stdio: ['ignore', 'ignore', 'pipe'],
    encoding: 'utf8',
  })
  const seconds = (performance.now() - started) / 1000
  if (status !== 0) throw error ?? new Error(`${command.join(' ')} failed:\n${stderr}`)
  return {seconds, memory: 1024 * Number(stderr.trim().split('\n').at(-1))}
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}

/** Every contender once in each round. Each round starts with the next one, so that drift favours none. */
export function* alternate(contenders, rounds) {
  for (let round = 0; round < rounds; round++) {
    for (const turn of contenders.keys()) yield [contenders[(round + turn) % contenders.length], round]
  }
}

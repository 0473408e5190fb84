import {execFileSync} from 'node:child_process'
import {rmSync} from 'node:fs'
import {join} from 'node:path'
import {growthTable, growthTargets} from '../growth.js'
import {cached, writeLargeFile, writeManyFiles} from '../large-data.js'
import {measure, summariseSteps} from '../measure.js'
import {section} from '../report.js'
import {makePlace, SFA} from '../tools.js'

export const manyFiles = (setting, size = 500_000) =>
  pushAndPull(setting, {
    name: 'many-files',
    subject: `${size} files`,
    size,
    write: writeManyFiles,
    steps: ['push', 'unchanged push', 'verify', 'pull'],
    memoryBytes: 512e6,
  })

export const largeFile = (setting, size = 10 * 1024) =>
  pushAndPull(setting, {
    name: 'large-file',
    subject: `A file of ${size} MiB`,
    size,
    write: writeLargeFile,
    steps: ['push', 'pull'],
    memoryBytes: 300e6,
  })

/** The full size runs once, between two runs of the tenth, so that a drift in the machine's speed cancels out. */
async function pushAndPull({tools, scratch, dir}, {name, subject, size, write, steps, memoryBytes}) {
  const sfa = tools.find((tool) => tool.name === 'sfa')
  if (!sfa) return {sections: [], targets: growthTargets(subject, steps, memoryBytes)}
  const prepare = (count) => cached(dir, `${name}-${count}`, (path) => write(path, count))
  const sources = {tenth: await prepare(size / 10), full: await prepare(size)}
  const samples = {tenth: [], full: []}
  for (const which of ['tenth', 'full', 'tenth']) {
    console.error(`${name}: ${which} size`)
    samples[which].push(runOnce(sfa, sources[which], steps, join(scratch, which)))
  }
  const figures = {tenth: summariseSteps(samples.tenth, steps), full: summariseSteps(samples.full, steps)}
  return {
    sections: [section(subject, growthTable(steps, figures))],
    targets: growthTargets(subject, steps, memoryBytes, figures),
  }
}

function runOnce(sfa, source, steps, root) {
  const place = makePlace(root)
  // Reads the source into the page cache. GNU tar would skip the content if its output were /dev/null.
  execFileSync('tar', ['-cf', '/dev/zero', '.'], {cwd: source})
  const timed = steps.map((step) => {
    if (step === 'verify') return [step, measure([...SFA, 'verify', '--store', place.store])]
    if (step === 'pull') evictLargeFiles(source)
    return [step, measure((step === 'pull' ? sfa.pull : sfa.push)(place), {cwd: source})]
  })
  execFileSync('diff', ['--recursive', '--brief', source, place.restored], {stdio: ['ignore', 2, 2]})
  rmSync(root, {recursive: true})
  return Object.fromEntries(timed)
}

/** A pull does not read the source, which at the full size alone would crowd the store out of the page cache. */
function evictLargeFiles(directory) {
  const evict = ['dd', 'if={}', 'iflag=nocache', 'count=0', 'status=none']
  execFileSync('find', [directory, '-type', 'f', '-size', '+1M', '-exec', ...evict, ';'])
}

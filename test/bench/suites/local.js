import {rmSync} from 'node:fs'
import {join} from 'node:path'
import {alternate, measure, median, summariseSteps} from '../measure.js'
import {comparison, megabytes, section, stepTable, table} from '../report.js'
import {makePlace} from '../tools.js'
import {requireIdentical, totalsOf, warm} from '../trees.js'

const STEPS = ['push', 'unchanged push', 'pull']
const SERIES_SIZE_RATIO = 0.6
const MEMORY_BYTES = 300e6

/** Pushes each workload to a new store on the local disk, pushes it again, and pulls it. */
export async function local({workloads, tools, runs, scratch}) {
  const results = []
  for (const workload of workloads) {
    await warm(workload.root)
    const samples = new Map(tools.map((tool) => [tool, []]))
    for (const [tool, round] of alternate(tools, runs)) {
      console.error(`${workload.name}: ${tool.name}, run ${round + 1} of ${runs}`)
      const root = join(scratch, tool.name)
      const place = makePlace(root)
      samples.get(tool).push(runOnce(tool, workload, place))
      if (round === 0) requireIdentical(workload.versions.at(-1), place.restored)
      rmSync(root, {recursive: true})
    }
    const byTool = Object.fromEntries(tools.map((tool) => [tool.name, summarise(samples.get(tool))]))
    results.push({workload: workload.name, byTool})
  }
  const names = tools.map(({name}) => name)
  return {sections: tables(results, names), targets: targetsOf(results)}
}

function runOnce({init, push, pull, env}, {versions}, place) {
  const pushVersion = (version) => measure(push(place, version), {cwd: versions[version], env})
  const last = versions.length - 1
  if (init) measure(init(place), {env})
  const pushes = versions.map((_, version) => pushVersion(version))
  const size = totalsOf(place.store).bytes
  const first = {
    seconds: pushes.reduce((sum, {seconds}) => sum + seconds, 0),
    memory: Math.max(...pushes.map(({memory}) => memory)),
  }
  return {size, push: first, 'unchanged push': pushVersion(last), pull: measure(pull(place, last), {env})}
}

function summarise(samples) {
  return {...summariseSteps(samples, STEPS), size: median(samples.map(({size}) => size))}
}

function tables(results, names) {
  const {columns, cells} = comparison(names)
  const byStep = (field, format) => stepTable(results, STEPS, field, format)
  const times = byStep('seconds', (seconds) => seconds.toFixed(2))
  const sizes = results.map(({workload, byTool}) => [workload, ...cells((name) => byTool[name].size, megabytes)])
  return [
    section('Median time, in seconds', times),
    section('Peak memory, in MB', byStep('memory', megabytes)),
    section('Store size, in MB', table(['Workload', ...columns], sizes)),
  ]
}

export function targetsOf(results) {
  return results.flatMap(({workload, byTool: {sfa, restic}}) => {
    const ratio = (figureOf, meets) => {
      if (!sfa || !restic) return {}
      const value = figureOf(sfa) / figureOf(restic)
      return {measured: value.toFixed(2), met: meets(value)}
    }
    const speed = STEPS.map((step) => ({
      goal: `${workload}: ${step} faster than restic`,
      ...ratio(
        (tool) => tool[step].seconds,
        (value) => value < 1,
      ),
    }))
    const size = {
      goal: `${workload}: at most ${SERIES_SIZE_RATIO} of restic's size`,
      ...ratio(
        (tool) => tool.size,
        (value) => value <= SERIES_SIZE_RATIO,
      ),
    }
    const peak = sfa && Math.max(...STEPS.map((step) => sfa[step].memory))
    const memory = {
      goal: `${workload}: under ${MEMORY_BYTES / 1e6} MB of memory`,
      ...(sfa && {measured: `${megabytes(peak)} MB`, met: peak < MEMORY_BYTES}),
    }
    return [...speed, ...(workload === 'series' ? [size] : []), memory]
  })
}

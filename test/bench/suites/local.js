import {execFileSync} from 'node:child_process'
import {rmSync} from 'node:fs'
import {join} from 'node:path'
import {alternate, measure, median, summariseSteps} from '../measure.js'
import {atMost, comparison, megabytes, section, stepTable, table} from '../report.js'
import {makePlace} from '../tools.js'
import {requireIdentical, totalsOf, warm} from '../trees.js'

const STEPS = ['push', 'unchanged push', 'fresh checkout', 'pull']
/** The most that sfa may take of restic's time, and of its memory in each step. */
const TIME_RATIOS = {push: 0.55, 'unchanged push': 0.5, 'fresh checkout': 0.6, pull: 0.75}
const MEMORY_RATIO = 1.5
/** The most that sfa may take of restic's space. */
const SIZE_RATIOS = {tree: 0.8, series: 0.55}

/** Pushes each workload to a new store on the local disk, pushes it and a copy of it again, and pulls it. */
export async function local({workloads, tools, runs, scratch}) {
  const results = []
  for (const workload of workloads) {
    const checkout = join(scratch, 'checkout')
    execFileSync('cp', ['-R', '--preserve=mode', '--reflink=never', workload.versions.at(-1), checkout])
    await warm(workload.root)
    const samples = new Map(tools.map((tool) => [tool, []]))
    for (const [tool, round] of alternate(tools, runs)) {
      console.error(`${workload.name}: ${tool.name}, run ${round + 1} of ${runs}`)
      const root = join(scratch, tool.name)
      const place = makePlace(root)
      samples.get(tool).push(runOnce(tool, workload, checkout, place))
      if (round === 0) requireIdentical(workload.versions.at(-1), place.restored, tool)
      rmSync(root, {recursive: true})
    }
    const byTool = Object.fromEntries(tools.map((tool) => [tool.name, summarise(samples.get(tool))]))
    results.push({workload: workload.name, byTool})
    rmSync(checkout, {recursive: true})
  }
  const names = tools.map(({name}) => name)
  return {sections: tables(results, names), targets: results.flatMap(targetsOf)}
}

function runOnce({init, push, pull, env}, {versions}, checkout, place) {
  let count = 0
  const pushFrom = (cwd) => measure(push(place, count++), {cwd, env})
  if (init) measure(init(place), {env})
  const pushes = versions.map(pushFrom)
  return {
    size: totalsOf(place.store).bytes,
    push: {
      seconds: pushes.reduce((sum, {seconds}) => sum + seconds, 0),
      memory: Math.max(...pushes.map(({memory}) => memory)),
    },
    'unchanged push': pushFrom(versions.at(-1)),
    'fresh checkout': pushFrom(checkout),
    pull: measure(pull(place, count - 1), {env}),
  }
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

function targetsOf({workload, byTool: {sfa, restic}}) {
  const ratio = (what, most, figureOf) =>
    most === undefined
      ? []
      : atMost(`${workload}: ${what}, of restic's`, most, sfa && restic && figureOf(sfa) / figureOf(restic))
  const steps = (workload === 'series' ? [] : STEPS).flatMap((step) => [
    ratio(`time of ${step}`, TIME_RATIOS[step], (tool) => tool[step].seconds),
    ratio(`memory of ${step}`, MEMORY_RATIO, (tool) => tool[step].memory),
  ])
  return [...steps, ratio('size', SIZE_RATIOS[workload], ({size}) => size)].flat()
}

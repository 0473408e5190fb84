// Runs an action's entry script as GitHub's runner does: with inputs in variables, and results in files.
import {execFile} from 'node:child_process'
import {randomUUID} from 'node:crypto'
import {mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync} from 'node:fs'
import {join, relative} from 'node:path'
import * as assert from 'uvu/assert'
import {parse} from 'yaml'
import {project} from '../docs/pipeline.js'
import {workspace} from '../support/workspace.js'

/** The text of each file below a directory, by its path. */
export function filesIn(directory) {
  const files = readdirSync(directory, {recursive: true, withFileTypes: true}).filter((entry) => !entry.isDirectory())
  const paths = files.map(({parentPath, name}) => join(parentPath, name))
  return Object.fromEntries(paths.map((path) => [relative(directory, path), readFileSync(path, 'utf8')]))
}

const readValues = (path) =>
  Object.fromEntries(
    Array.from(readFileSync(path, 'utf8').matchAll(/^(.+)<<(.+)\n([^]*?)\n\2$/gm), ([, name, , value]) => [
      name,
      value,
    ]),
  )

const prefixed = (prefix, values) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [prefix + name, String(value)]))

/** A repository on GitHub, with a directory as its remote. */
export function github(t) {
  const w = workspace(t)
  let jobs = 0

  /** A job on a fresh runner, whose workspace has `files`. */
  function job(
    files = {},
    {name = 'build', matrix = null, run = 7, attempt = 1, repository = 'acme/app', callers = [], env} = {},
  ) {
    const machine = `job-${++jobs}`
    const [cwd, home, temp] = ['work', 'home', 'temp'].map((part) => w.path(machine, part))
    for (const directory of [cwd, home, temp]) mkdirSync(directory, {recursive: true})
    w.tree(`${machine}/work`, files)
    const variables = {
      PATH: process.env.PATH,
      HOME: home,
      RUNNER_TEMP: temp,
      SFA_ACTIONS_ROOT: project,
      SFA_REMOTE: w.path('remote'),
      ...prefixed('GITHUB_', {ACTIONS: true, SERVER_URL: 'https://github.com', REF: 'refs/heads/main'}),
      ...prefixed('GITHUB_', {REPOSITORY: repository, RUN_ID: run, RUN_ATTEMPT: attempt, JOB: name}),
      ACTIONS_ORCHESTRATION_ID: [randomUUID(), ...callers, name, '__default'].join('.'),
      ...env,
    }
    const expressions = {
      'github.repository': repository,
      'github.run_id': run,
      'toJSON(matrix)': JSON.stringify(matrix),
    }

    async function step(action, given = {}, state) {
      const {inputs, runs} = parse(readFileSync(join(project, 'actions', action, 'action.yml'), 'utf8'))
      for (const name of Object.keys(given)) assert.ok(name in inputs, `${action} has no input ${name}`)
      const values = Object.entries(inputs).map(([name, {default: otherwise = ''}]) => [
        name.toUpperCase(),
        given[name] ?? otherwise.replace(/^\$\{\{ (.*) \}\}$/, (_, expression) => expressions[expression]),
      ])
      const directory = mkdtempSync(join(temp, 'step-'))
      const results = Object.fromEntries(
        ['OUTPUT', 'STATE', 'ENV', 'PATH'].map((each) => [each, join(directory, each)]),
      )
      for (const path of Object.values(results)) writeFileSync(path, '')
      const own = {...prefixed('INPUT_', Object.fromEntries(values)), ...prefixed('GITHUB_', results)}
      const script = join(project, 'actions', action, state ? runs.post : runs.main)
      const options = {cwd, env: {...variables, ...own, ...prefixed('STATE_', state ?? {})}}
      const [failure, log] = await new Promise((resolve) =>
        execFile(process.execPath, [script], options, (error, stdout, stderr) => resolve([error, stdout + stderr])),
      )
      Object.assign(variables, readValues(results.ENV))
      for (const added of readFileSync(results.PATH, 'utf8').split('\n').filter(Boolean))
        variables.PATH = `${added}:${variables.PATH}`
      return {
        failure,
        log,
        outputs: readValues(results.OUTPUT),
        post: () => uses(action, given, readValues(results.STATE)),
      }
    }

    /** Runs a step that must succeed. */
    async function uses(...args) {
      const result = await step(...args)
      assert.not(result.failure, result.log)
      return result
    }

    /** Runs a step that must fail with this error, and returns its log. */
    async function refuses(action, inputs, message) {
      const {failure, log} = await step(action, inputs)
      assert.is(failure?.code, 1, log)
      assert.match(/^::error::.*/m.exec(log)?.[0] ?? log, message)
      return log
    }
    return {cwd, home, variables, uses, refuses, files: () => filesIn(cwd)}
  }

  /** What a download in a fresh job delivers. */
  async function downloaded(inputs, context) {
    const reader = job({}, context)
    await reader.uses('download', inputs)
    return reader.files()
  }
  return {...w, job, downloaded}
}

// Runs a page's `console` blocks as a reader types them: in order, in one shell, on a machine that has only sfa and Git.
//
// - A line that starts with `$ ` is a command, and the lines after it are its stdout and stderr.
// - A command must exit 0, unless the next one is `echo $?`.
// - Ids, keys, times and ports may differ from those shown, and `…` stands for any part of a line.
// - A block that follows "Save this as `FILE`:" is written to that file.
import {spawn} from 'node:child_process'
import {once} from 'node:events'
import {mkdirSync, readFileSync, symlinkSync} from 'node:fs'
import {join} from 'node:path'
import * as assert from 'uvu/assert'
import {pipeline, project} from './pipeline.js'

const BLOCK = /(?:Save\sthis\sas\s`(?<file>[^`]+)`:\n\n)?^```(?<language>\w*)\n(?<body>[^]*?)^```/gm
const PROGRESS_LINE = /^sfa: [a-z ]+ (\d+%? of )?[\d.,]+ (items?|[kM]?B)\n/gm

/** The page's commands, each with the output that the page shows for it. */
export function steps(page) {
  return Array.from(readFileSync(join(project, page), 'utf8').matchAll(BLOCK)).flatMap(({groups}) => {
    const {file, language, body} = groups
    if (file) return [{command: `cat > ${file} <<'END'\n${body}END`, shown: ''}]
    if (language !== 'console') return []
    return Array.from(body.matchAll(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/gm), ([, command, shown]) => ({command, shown}))
  })
}

function withoutVaryingParts(text) {
  return text
    .replace(/(?:\b|(?<=_))[0-9a-f]{12,}\b/g, (id) => `<id of ${id.length} digits>`)
    .replace(/SHA256:[\w+/]+|AAAAC3[\w+/]+/g, '<key>')
    .replace(/\d{4}-\d\d-\d\d[ T][\d:.]+Z/g, '<time>')
    .replace(/127\.0\.0\.1:\d+/g, '<address>')
}

function matches(printed, shown) {
  const pattern = withoutVaryingParts(shown)
    .replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
    .replaceAll('…', '.*')
  return new RegExp(`^${pattern}$`).test(withoutVaryingParts(printed))
}

/** Runs the commands in one shell, and resolves to each one's output and exit status. */
async function type(t, commands) {
  const w = pipeline(t)
  for (const directory of ['home', 'tmp', 'node_modules']) mkdirSync(w.path(directory))
  symlinkSync(project, w.path('node_modules/sfa'))
  w.tree('home', {'.gitconfig': '[user]\nname = test\nemail = test@localhost\n'})
  const env = {
    PATH: `${w.path('bin')}:${w.env.PATH}`,
    HOME: w.path('home'),
    TMPDIR: w.path('tmp'),
    GIT_CONFIG_NOSYSTEM: '1',
  }
  const printStatus = `status=$?; printf '\\0%s\\0' $status; (exit $status)`
  const script = ['exec 2>&1', ...commands.flatMap((command) => [command, printStatus])].join('\n')
  const shell = spawn('bash', ['-c', script], {cwd: w.path('home'), env, detached: true, stdio: ['ignore', 'pipe', 2]})
  let isRunning = true
  t.after(() => isRunning && process.kill(-shell.pid, 'SIGKILL'))
  let output = ''
  shell.stdout.setEncoding('utf8').on('data', (text) => (output += text))
  await once(shell, 'close')
  isRunning = false
  return Array.from(output.matchAll(/([^\0]*)\0(\d+)\0/g), ([, printed, status]) => ({
    printed: printed.replace(PROGRESS_LINE, ''),
    status: Number(status),
  }))
}

/** Asserts that every command of the page prints what the page shows, and exits as it says. */
export async function followPage(t, page) {
  const expected = steps(page)
  const results = await type(
    t,
    expected.map(({command}) => command),
  )
  assert.is(results.length, expected.length, 'The shell ended early.')
  const differences = expected.flatMap(({command, shown}, index) => {
    const {printed, status} = results[index]
    const mayFail = expected[index + 1]?.command === 'echo $?'
    if (matches(printed, shown) && (status === 0 || mayFail)) return []
    return [`$ ${command}\nThe page shows:\n${shown}It exited ${status}, and printed:\n${printed}`]
  })
  assert.ok(differences.length === 0, differences.join('\n'))
}

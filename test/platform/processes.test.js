// What sfa does with processes and busy files on Windows and macOS, as far as any system can check it.
import assert from 'node:assert/strict'
import {spawn, spawnSync} from 'node:child_process'
import {once} from 'node:events'
import {closeSync, openSync} from 'node:fs'
import {join} from 'node:path'
import {text} from 'node:stream/consumers'
import {toRaw} from '#src/platform/paths.js'
import {withScratch} from '#src/platform/scratch.js'
import {whenFree, whenFreeSync} from '#src/platform/system/busy-files.js'
import {FROM_TOOLS} from '#src/platform/system/processes.js'
import {batchArguments, programCandidates} from '#src/platform/system/programs.js'
import {spellingsOf} from '#src/platform/system/variables.js'
import {Descendants, MARK, withMark} from '#src/tasks/process/descendants.js'
import {suite} from '../support/suite.js'

const test = suite('processes and busy files on other systems')
const NO_TOOLS = ['ps', 'lsof'].some((tool) => spawnSync(tool, ['-v']).error) ? '`ps` or `lsof` is missing' : undefined

test('a busy file is tried again a bounded number of times, and any other failure is final', async () => {
  for (const retry of [whenFree, async (...args) => whenFreeSync(...args)]) {
    const failing = (...codes) => {
      return () => {
        if (codes.length > 0) throw Object.assign(new Error('refused'), {code: codes.shift()})
        return 'done'
      }
    }
    assert.equal(await retry(failing('EPERM', 'EBUSY'), [1, 1]), 'done')
    await assert.rejects(retry(failing('EPERM', 'EBUSY', 'EACCES'), [1, 1]), {code: 'EACCES'})
    await assert.rejects(retry(failing('ENOENT'), [1, 1]), {code: 'ENOENT'})
  }
})

test('Windows finds a program by Path and PATHEXT, and in the working directory only by a path', () => {
  const env = {Path: '"C:\\a b";;D:\\c', PathExt: '.EXE;.JS;.CMD'}
  const found = (name) => programCandidates(name, env, 'E:\\work')
  assert.deepEqual(found('npm'), ['C:\\a b\\npm.exe', 'C:\\a b\\npm.cmd', 'D:\\c\\npm.exe', 'D:\\c\\npm.cmd'])
  assert.deepEqual(found('npm.CMD'), ['C:\\a b\\npm.CMD', 'D:\\c\\npm.CMD'])
  assert.deepEqual(found('./python3.12'), ['E:\\work\\python3.12.exe', 'E:\\work\\python3.12.cmd'])
})

test("a batch file's arguments are never syntax to cmd.exe", () => {
  const quoted = (text) => batchArguments('x.cmd', [text]).at(-1).slice('""x.cmd" '.length, -1)
  const expected = [
    ['--out:dist\\', '--out:dist\\'],
    ['', '""'],
    ['a&b|c>d^', '"a&b|c>d^"'],
    ['"&calc', '"""&calc"'],
    ['a\\"b', '"a\\\\""b"'],
    ['a b\\', '"a b\\\\"'],
    ['%OS%', '"%%cd:~,%OS%%cd:~,%"'],
  ]
  for (const [text, line] of expected) assert.equal(quoted(text), line)
  assert.throws(() => quoted('a\nb'), {code: 'usage'})
})

test('a Windows path is known with either separator, and as Bash writes it', () => {
  assert.deepEqual(spellingsOf('D:\\a\\b', true), ['D:\\a\\b', 'D:/a/b', 'd:\\a\\b', 'd:/a/b', '/d/a/b'])
  assert.deepEqual(spellingsOf('//host/share', true), ['\\\\host\\share', '//host/share'])
})

test('the probe of stdin tells an ended pipe from a silent one and one with bytes, and consumes none', async () => {
  const script = `const {probeStdin} = await import(${JSON.stringify(import.meta.resolve('#src/platform/system/stdin.js'))})
    console.log(await probeStdin(100))
    process.stdin.pipe(process.stdout)`
  async function probed(before) {
    const child = spawn(process.execPath, ['--input-type=module', '-e', script])
    before(child.stdin)
    await once(child.stdout, 'readable')
    child.stdin.end()
    return text(child.stdout)
  }
  const outputs = [(stdin) => stdin.end(), () => undefined, (stdin) => stdin.write('kept')].map(probed)
  assert.deepEqual(await Promise.all(outputs), ['ended\n', 'silent\n', 'has bytes\nkept'])
})

test(
  '`ps` and `lsof` show a child, and the files that it writes but not those that it reads',
  (t) =>
    withScratch(async (directory) => {
      const [written, read] = [join(directory, 'naïve \\ state'), join(directory, 'input')]
      closeSync(openSync(read, 'w'))
      const stdio = [openSync(read, 'r'), openSync(written, 'w'), 'ignore']
      const child = spawn('sleep', ['60'], {stdio, detached: true})
      t.after(() => child.kill())
      stdio.slice(0, 2).forEach((fd) => closeSync(fd))
      const {pids, statusOf} = FROM_TOOLS.list()
      assert.ok(pids().includes(child.pid))
      assert.deepEqual(statusOf(child.pid), {parent: process.pid, group: child.pid})
      const isInside = (path) => path.startsWith(directory)
      assert.deepEqual(FROM_TOOLS.writtenFiles(isInside, [child.pid]), [toRaw(written)])
      assert.deepEqual(FROM_TOOLS.writtenFiles(isInside, [process.pid]), [])
    }),
  {skip: NO_TOOLS},
)

test(
  '`ps` and `lsof` find a program whose parent has ended by its variable or its descriptor, and no other',
  (t) =>
    withMark(async (mark) => {
      const orphan = (variables, descriptor) => {
        const env = {PATH: process.env.PATH, LONG: `${'x'.repeat(5000)}\n1 y`, ...variables}
        const stdio = ['ignore', 'pipe', 'ignore', descriptor]
        const pid = Number(spawnSync('sh', ['-c', 'sleep 60 > /dev/null & echo $!'], {env, stdio}).stdout)
        t.after(() => process.kill(pid))
        return pid
      }
      const marked = [orphan({[MARK]: mark.value}, 'ignore'), orphan({}, mark.fd)]
      orphan({[MARK]: 'another'}, 'ignore')
      const ended = spawnSync('true').pid
      assert.deepEqual(new Descendants(ended, mark, FROM_TOOLS).living().sort(), marked.sort())
    }),
  {skip: NO_TOOLS},
)

test.run()

import {execFileSync} from 'node:child_process'
import {cpSync, mkdtempSync, rmSync} from 'node:fs'
import {tmpdir} from 'node:os'
import {join, resolve} from 'node:path'

const COPY = [process.execPath, '--eval', "fs.cpSync('in', 'out', {recursive: true})"]
const PHASE = ['run', '--task', 'a', '--phase', 'b', '--scope', 'in', '--output', 'out', '--', ...COPY]
const TYPICAL_COMMANDS = [
  PHASE,
  PHASE,
  ['push', 'in'],
  ['push', 'in'],
  ['pull', 'a/b', 'copy'],
  ['preview', 'a/b:out/push.ts'],
  ['task', 'find', 'a'],
  ['list'],
]

/** Runs a few commands, which leaves V8's code cache in `dist` for users who cannot write there. */
export function growCodeCache() {
  const scratch = mkdtempSync(join(tmpdir(), 'sfa-build-'))
  const env = {
    PATH: process.env.PATH,
    SFA_GROW_CODE_CACHE: '1',
    SFA_STORE: join(scratch, 'store'),
    SFA_CONFIG_DIR: join(scratch, 'config'),
  }
  try {
    cpSync('commands', join(scratch, 'in'), {recursive: true})
    for (const command of TYPICAL_COMMANDS) {
      execFileSync(process.execPath, [resolve('dist/sfa.cjs'), ...command], {cwd: scratch, env, stdio: 'pipe'})
    }
  } finally {
    rmSync(scratch, {recursive: true})
  }
}

import {resume, saveCheckpoint} from 'sfa'
import * as assert from 'uvu/assert'
import {checkouts} from './checkouts.js'
import {snapshot} from './disk.js'
import {fails} from './workspace.js'

const FILES = {'a.txt': 'a\n', 'src/b.txt': 'b\n', link: {link: 'a.txt'}, '.gitignore': 'data\n'}

/** Two checkouts of one commit. The task `job` is saved in `one` and resumed in `two`. */
export async function secondCheckout(t) {
  const w = checkouts(t)
  const one = w.repository('one', FILES)
  const [two, store] = [w.clone(one, 'two'), await w.open()]
  const resumeJob = (options) => resume(store, 'job', {cwd: two, ...options})
  return {
    w,
    one,
    two,
    store,
    save: (options) => saveCheckpoint(store, 'job', {cwd: one, ...options}),
    resume: resumeJob,
    /** Asserts that resuming fails with this code, and writes nothing. */
    async refuses(code, options) {
      const before = snapshot(two)
      const error = await fails(code, resumeJob(options))
      assert.equal(snapshot(two), before)
      return error
    },
  }
}

/** A snapshot without `.git`. */
export const filesOf = (root) =>
  Object.fromEntries(Object.entries(snapshot(root)).filter(([path]) => !/(^|\/)\.git(\/|$)/.test(path)))

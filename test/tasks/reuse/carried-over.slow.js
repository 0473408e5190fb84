import {show} from 'sfa'
import * as assert from 'uvu/assert'
import {suite} from '../../support/suite.js'
import {assertOutcome, git, job} from '../run/job.js'

const test = suite('the commit that is claimed for outputs among which old ones lay')

/** Writes a file that depends on the source, and one that is always the same. */
const WRITE = 'mkdir -p dist; cp source.txt dist/page; echo same > dist/logo'

async function checkout(t) {
  const j = await job(t)
  return {
    ...j,
    commit(text) {
      j.write({'source.txt': text})
      git(j.cwd, 'commit', '--quiet', '--all', '--allow-empty', '--message=Next')
      return git(j.cwd, 'rev-parse', 'HEAD')
    },
    /** Runs a phase, and returns its status and every commit that its outputs are attested for. */
    async claims(phase, script, options) {
      const report = await j.phase(phase, script, {output: ['dist'], ...options})
      assert.equal(report.errors, [])
      const {attestations} = await show(j.store, `${options?.task ?? 'site'}/${phase}`)
      assert.ok(attestations.length > 0)
      return [report.status, ...attestations.flatMap(({commit}) => commit ?? [])]
    },
  }
}

for (const [what, script] of Object.entries({
  'left alone': 'true',
  'given another mode': 'chmod -R a+x dist',
  touched: 'touch dist/*',
  'given a fixed time': 'touch -m -t 202001010000 dist/*',
  renamed: 'mv dist/old dist/new',
  'added to': 'echo more >> dist/old',
  'added to by way of a new file': 'echo more | cat dist/old - > dist/new; mv dist/new dist/old',
})) {
  test(`none, if a file of the phase's earlier run is ${what}`, async (t) => {
    const j = await checkout(t)
    await j.claims('build', `${WRITE}; echo old > dist/old`)
    j.commit('two\n')
    assert.equal(await j.claims('build', `${WRITE}; ${script}`), ['ran'])
  })
}

test('none, if it updates an old archive', async (t) => {
  const j = await checkout(t)
  await j.claims('build', 'mkdir dist; tar -rf dist/all.tar .gitignore')
  j.commit('two\n')
  assert.equal(await j.claims('build', 'tar -rf dist/all.tar source.txt'), ['ran'])
})

test('this one, if the command wrote or removed every old file', async (t) => {
  const j = await checkout(t)
  await j.claims('build', `${WRITE}; echo old > dist/old`)
  for (const [i, script] of [`rm dist/old; ${WRITE}`, `rm -r dist; ${WRITE}; chmod a+x dist/*`].entries()) {
    const commit = j.commit(`text ${i}\n`)
    assert.equal(await j.claims('build', script), ['ran', commit])
  }
})

test('a reuse claims none either, and --clean gives one', async (t) => {
  const j = await checkout(t)
  const warnings = []
  const build = (options) => j.claims('build', `${WRITE}; touch dist/*`, {scope: ['source.txt'], ...options})
  j.write({'dist/old': 'old'})
  assert.equal(await build(), ['ran'])
  const commit = j.commit('one\n')
  assert.equal(await build({task: 'next', pin: 'live', onWarning: (text) => warnings.push(text)}), ['reused'])
  assert.match(warnings.join(), 'no commit, because dist/old may be left from an earlier build')
  assert.equal(await build({clean: true}), ['ran', commit])
})

test('none, if it works in place on what a needed phase had carried over', async (t) => {
  const j = await checkout(t)
  const sign = () => j.claims('sign', 'for f in dist/*; do echo signed >> $f; done', {needs: ['build']})
  j.write({'dist/old': 'old'})
  await j.claims('build', `${WRITE}; touch dist/*`)
  assert.equal(await sign(), ['ran'])
  j.remove('dist')
  const commit = j.commit('two\n')
  assertOutcome(await j.phase('build', WRITE, {output: ['dist']}), 'ran 0')
  assert.equal(await sign(), ['ran', commit])
})

test.run()

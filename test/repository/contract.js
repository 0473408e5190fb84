import {suite} from '../support/suite.js'
import {objectContract} from './object-contract.js'
import {refContract} from './ref-contract.js'

/** Runs what every Repository must do. `open(t)` gives an empty one, and closes it when the test ends. */
export function repositoryContract(name, open, {skip} = {}) {
  const inner = suite(`${name} as a repository`)
  const test = (behaviour, body) => inner(behaviour, async (t) => body(await open(t), t), {skip})
  refContract(test)
  objectContract(test)
  inner.run()
}

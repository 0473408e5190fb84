import {fileURLToPath} from 'node:url'
import {Config, run, settings} from '@oclif/core'
import {reportFailure} from './failure.js'
import {takeOverStreams} from './output.js'

export async function runCli(given: string[]): Promise<void> {
  // A key in PEM starts with dashes, and would be taken for a flag.
  const spaced = given[0] === 'trust' ? given.map((argument) => argument.replace(/^-----BEGIN/, ' $&')) : given
  const argv = spaced[0] === 'help' ? [...spaced.slice(1), '--help'] : spaced
  takeOverStreams()
  settings.enableAutoTranspile = false
  try {
    const root = fileURLToPath(new URL('..', import.meta.url))
    await run(argv, await Config.load({root, userPlugins: false, devPlugins: false}))
  } catch (error) {
    // Everything is flushed by now, and an unfinished stdin or a blocked stdout must not keep the process.
    process.exit(await reportFailure(error, argv))
  }
}

import {fileURLToPath} from 'node:url'
import {Config, run, settings} from '@oclif/core'
import {reportFailure} from './failure.js'
import {takeOverStreams} from './output.js'

export async function runCli(given: string[]): Promise<void> {
  const argv = given[0] === 'help' ? [...given.slice(1), '--help'] : given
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

#!/usr/bin/env node
import {fileURLToPath} from 'node:url'
import {Config, run, settings} from '@oclif/core'
import {reportFailure} from './failure.js'
import {takeOverStreams} from './output.js'

async function loadConfig(): Promise<Config> {
  const shell = process.env.SHELL
  // Without SHELL, oclif looks the user up, which throws for a uid that has no passwd entry.
  process.env.SHELL ??= 'sh'
  settings.enableAutoTranspile = false
  try {
    return await Config.load({
      root: fileURLToPath(new URL('..', import.meta.url)),
      userPlugins: false,
      devPlugins: false,
    })
  } finally {
    if (shell === undefined) delete process.env.SHELL
  }
}

const given = process.argv.slice(2)
const argv = given[0] === 'help' ? [...given.slice(1), '--help'] : given
takeOverStreams()
try {
  await run(argv, await loadConfig())
} catch (error) {
  // Everything is flushed by now, and an unfinished stdin or a blocked stdout must not keep the process.
  process.exit(await reportFailure(error, argv))
}

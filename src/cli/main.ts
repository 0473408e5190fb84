#!/usr/bin/env node
import {userInfo} from 'node:os'

// For a uid with no passwd entry, as under `docker run --user`, oclif and env-paths throw unless these are set.
try {
  userInfo()
} catch {
  process.env.SHELL ??= 'sh'
  process.env.HOME ??= '/nonexistent'
}

const {runCli} = await import('./run.js')
await runCli(process.argv.slice(2))

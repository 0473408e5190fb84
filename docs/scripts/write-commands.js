import {writeFileSync} from 'node:fs'
import {commandReference, REFERENCE_PATH} from './command-reference.js'

writeFileSync(REFERENCE_PATH, await commandReference())

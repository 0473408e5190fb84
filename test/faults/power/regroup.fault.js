import {aggressiveGc, aggressiveRemoteGc, regroupingGc} from '../syscalls/scenarios.js'
import {cutPower} from './cuts.js'

cutPower('power cuts while regrouping', [regroupingGc, aggressiveGc, aggressiveRemoteGc], 2)

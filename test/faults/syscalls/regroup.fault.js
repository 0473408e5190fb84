import {aggressiveGc, aggressiveRemoteGc, regroupingGc} from './scenarios.js'
import {sweep} from './sweep.js'

sweep('faults in regrouping', [regroupingGc, aggressiveGc, aggressiveRemoteGc])

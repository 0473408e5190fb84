import {interleavings} from './interleaving.js'

interleavings({stride: 12, seeds: 10})

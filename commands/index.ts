import Cat from './cat.js'
import Diff from './diff.js'
import Download from './download.js'
import Export from './export.js'
import Gc from './gc.js'
import List from './list.js'
import Pin from './pin.js'
import Pins from './pins.js'
import Pull from './pull.js'
import Push from './push.js'
import Reindex from './reindex.js'
import RetentionList from './retention/list.js'
import RetentionSet from './retention/set.js'
import RetentionUnset from './retention/unset.js'
import Rm from './rm.js'
import Show from './show.js'
import Stats from './stats.js'
import Unpin from './unpin.js'
import Verify from './verify.js'

/** What oclif loads, instead of searching the package for commands. */
export const COMMANDS = {
  cat: Cat,
  diff: Diff,
  download: Download,
  export: Export,
  gc: Gc,
  list: List,
  pin: Pin,
  pins: Pins,
  pull: Pull,
  push: Push,
  reindex: Reindex,
  'retention:list': RetentionList,
  'retention:set': RetentionSet,
  'retention:unset': RetentionUnset,
  rm: Rm,
  show: Show,
  stats: Stats,
  unpin: Unpin,
  verify: Verify,
}

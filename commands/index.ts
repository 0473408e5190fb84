import BundleCreate from './bundle/create.js'
import BundleImport from './bundle/import.js'
import BundleVerify from './bundle/verify.js'
import Cat from './cat.js'
import Copy from './copy.js'
import Diff from './diff.js'
import Download from './download.js'
import Export from './export.js'
import Fetch from './fetch.js'
import Gc from './gc.js'
import List from './list.js'
import Merge from './merge.js'
import Pin from './pin.js'
import Pins from './pins.js'
import Publish from './publish.js'
import Pull from './pull.js'
import Push from './push.js'
import Reindex from './reindex.js'
import RemoteAdd from './remote/add.js'
import RemoteList from './remote/list.js'
import RemoteRemove from './remote/remove.js'
import RetentionList from './retention/list.js'
import RetentionSet from './retention/set.js'
import RetentionUnset from './retention/unset.js'
import Retry from './retry.js'
import Rm from './rm.js'
import Serve from './serve.js'
import Show from './show.js'
import Stats from './stats.js'
import TokenCreate from './token/create.js'
import TokenList from './token/list.js'
import TokenRevoke from './token/revoke.js'
import Unpin from './unpin.js'
import Verify from './verify.js'

/** What oclif loads, instead of searching the package for commands. */
export const COMMANDS = {
  'bundle:create': BundleCreate,
  'bundle:import': BundleImport,
  'bundle:verify': BundleVerify,
  cat: Cat,
  copy: Copy,
  diff: Diff,
  download: Download,
  export: Export,
  fetch: Fetch,
  gc: Gc,
  list: List,
  merge: Merge,
  pin: Pin,
  pins: Pins,
  publish: Publish,
  pull: Pull,
  push: Push,
  reindex: Reindex,
  'remote:add': RemoteAdd,
  'remote:list': RemoteList,
  'remote:remove': RemoteRemove,
  'retention:list': RetentionList,
  'retention:set': RetentionSet,
  'retention:unset': RetentionUnset,
  retry: Retry,
  rm: Rm,
  serve: Serve,
  show: Show,
  stats: Stats,
  'token:create': TokenCreate,
  'token:list': TokenList,
  'token:revoke': TokenRevoke,
  unpin: Unpin,
  verify: Verify,
}

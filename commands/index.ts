import BundleCreate from './bundle/create.js'
import BundleImport from './bundle/import.js'
import BundleVerify from './bundle/verify.js'
import Cat from './cat.js'
import CheckpointClose from './checkpoint/close.js'
import CheckpointExport from './checkpoint/export.js'
import CheckpointFetch from './checkpoint/fetch.js'
import CheckpointLog from './checkpoint/log.js'
import CheckpointPush from './checkpoint/push.js'
import CheckpointResume from './checkpoint/resume.js'
import CheckpointSave from './checkpoint/save.js'
import CheckpointShow from './checkpoint/show.js'
import CheckpointVerify from './checkpoint/verify.js'
import Copy from './copy.js'
import Diff from './diff.js'
import Download from './download.js'
import Export from './export.js'
import Fetch from './fetch.js'
import Gc from './gc.js'
import KeyGenerate from './key/generate.js'
import KeyShow from './key/show.js'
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
import Run from './run.js'
import Serve from './serve.js'
import Show from './show.js'
import Stats from './stats.js'
import TokenCreate from './token/create.js'
import TokenList from './token/list.js'
import TokenRevoke from './token/revoke.js'
import TrustAdd from './trust/add.js'
import TrustList from './trust/list.js'
import TrustRevoke from './trust/revoke.js'
import Unpin from './unpin.js'
import Verify from './verify.js'

/** What oclif loads, instead of searching the package for commands. */
export const COMMANDS = {
  'bundle:create': BundleCreate,
  'bundle:import': BundleImport,
  'bundle:verify': BundleVerify,
  cat: Cat,
  'checkpoint:close': CheckpointClose,
  'checkpoint:export': CheckpointExport,
  'checkpoint:fetch': CheckpointFetch,
  'checkpoint:log': CheckpointLog,
  'checkpoint:push': CheckpointPush,
  'checkpoint:resume': CheckpointResume,
  'checkpoint:save': CheckpointSave,
  'checkpoint:show': CheckpointShow,
  'checkpoint:verify': CheckpointVerify,
  copy: Copy,
  diff: Diff,
  download: Download,
  export: Export,
  fetch: Fetch,
  gc: Gc,
  'key:generate': KeyGenerate,
  'key:show': KeyShow,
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
  run: Run,
  serve: Serve,
  show: Show,
  stats: Stats,
  'token:create': TokenCreate,
  'token:list': TokenList,
  'token:revoke': TokenRevoke,
  'trust:add': TrustAdd,
  'trust:list': TrustList,
  'trust:revoke': TrustRevoke,
  unpin: Unpin,
  verify: Verify,
}

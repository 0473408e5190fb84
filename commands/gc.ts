import {formatSize} from '../src/base/units.js'
import {SfaCommand} from '../src/cli/command.js'
import {sizeFlag, switchFlag} from '../src/cli/flags.js'
import {tightenHeap} from '../src/cli/heap.js'
import {table} from '../src/cli/output/table.js'
import {count, versionLabel} from '../src/cli/output/text.js'
import {gc, SfaError} from '../src/index.js'

const REMOVED = {
  ttl: 'its ttl has passed',
  policy: 'no rule for its name keeps it',
  'max-size': 'evicted for --max-size',
}
const KEPT = {
  pinned: 'it is pinned',
  previous: 'a pin pointed at it lately',
  task: 'an open task holds it',
  worker: 'its worker is not yet destroyed',
  unpublished: 'it has yet to be published',
  ttl: 'its ttl has not passed',
  'keep-last': 'within --keep-last',
  'keep-for': 'within --keep-for',
  'no-rule': 'it has no ttl and no rule',
}
const KEPT_TASKS = {open: 'it has not ended', 'keep-for': 'within --keep-for'}

export default class Gc extends SfaCommand {
  static override summary = 'Drop expired versions and free the bytes that nothing needs.'
  static override description = 'It is safe to run beside pushes and pulls.'
  static override examples = ['sfa gc --dry-run', 'sfa gc --max-size 20GiB', 'sfa rm leaked@4 && sfa gc --compact']
  static override flags = {
    'max-size': sizeFlag({summary: 'Also evict the unpinned versions that do not fit in this beside the newer ones.'}),
    aggressive: switchFlag('Regroup harder, also on a directory or S3 remote. Older releases may then refuse it.'),
    compact: switchFlag('Leave no dead byte on disk, as after a leaked secret.'),
    'dry-run': switchFlag('Say what would go, what would stay and why, and change nothing.'),
  }
  protected override readonly needsStore = true

  async run(): Promise<void> {
    const {flags} = await this.parse(Gc)
    const result = await this.perform(flags, async (repository, options) => {
      if (repository.traits.isShared && options.maxSize !== undefined && flags.remote === undefined) {
        throw new SfaError('usage', `--max-size would evict from ${repository.location}, which only SFA_REMOTE names`, {
          hint: 'Pass --local for the store, or name the remote with --remote.',
        })
      }
      await this.announce(repository)
      tightenHeap()
      return gc(repository, options)
    })
    const {removed, removedTasks = [], removedResults, kept, keptTasks = [], freedBytes} = result
    const tasks = removedTasks.length > 0 ? `, ${count(removedTasks.length, 'task')}` : ''
    const results = removedResults ? `, ${count(removedResults, 'shared result')}` : ''
    const [what, size] = [count(removed.length, 'version') + tasks + results, formatSize(freedBytes)]
    await this.report(flags, result, () => [
      ...table([
        ...removed.map((version) => [kept ? 'remove' : 'removed', versionLabel(version), REMOVED[version.reason]]),
        ...removedTasks.map(({task}) => [kept ? 'remove' : 'removed', `task/${task}`, 'it ended before --keep-for']),
        ...(kept ?? []).map((version) => ['keep', versionLabel(version), KEPT[version.reason]]),
        ...keptTasks.map(({task, reason}) => ['keep', `task/${task}`, KEPT_TASKS[reason]]),
      ]),
      kept ? `Would remove ${what} and free about ${size}` : `Removed ${what} and freed ${size}`,
    ])
  }
}

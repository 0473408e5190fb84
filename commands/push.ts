import {Flags} from '@oclif/core'
import {SfaCommand} from '../src/cli/command.js'
import {
  countFlag,
  durationFlag,
  limitFlags,
  parseLabels,
  repeatedFlag,
  requiredArg,
  sizeFlag,
  switchFlag,
  textFlag,
  threadFlags,
} from '../src/cli/flags.js'
import {printNotes} from '../src/cli/output.js'
import {amount, versionLabel} from '../src/cli/text.js'
import {formatSize} from '../src/cli/units.js'
import {push, type PushResult} from '../src/index.js'

const SKIPS_SHOWN = 20
const SKIP_REASONS: Record<PushResult['skipped'][number]['reason'], string> = {
  withheld: 'it may hold credentials; --all stores it',
  private: "it is sfa's store or keys",
  socket: 'it is a socket',
  fifo: 'it is a FIFO',
  device: 'it is a device',
}

export default class Push extends SfaCommand {
  static override summary = 'Store a file, a directory or stdin as the next version of a name.'
  static override description =
    'Prints the id of the new artifact. Only content that the store lacks takes space. .git, .env and .env.* are withheld unless --all is given.'
  static override examples = [
    'sfa push dist --name web/build --ttl 14d',
    "sfa push . --name reports --include '**/*.xml' --exclude node_modules",
    'pg_dump app | sfa push - --name db.sql',
  ]
  static override args = {path: requiredArg('A file, a directory whose contents to store, or - for stdin')}
  static override flags = {
    name: textFlag('NAME', 'The name to add a version to (default: the base name of PATH).'),
    include: repeatedFlag('GLOB', 'Store only what matches, relative to PATH. Repeatable.'),
    exclude: repeatedFlag('GLOB', 'Leave out what matches, relative to PATH. Repeatable.'),
    all: switchFlag('Also store .git, .env and .env.*.'),
    'follow-symlinks': switchFlag('Store what links point to, instead of the links.'),
    'if-absent': switchFlag('Succeed only if the name is new or already has this content.'),
    'if-match': textFlag('ID', "Succeed only if this is the id of the name's latest version."),
    ttl: durationFlag({summary: 'Let gc remove the version after this long, such as 6h or 14d.'}),
    pin: textFlag('LABEL', 'Pin the version, so that it never expires.'),
    force: switchFlag('Let --pin move an existing pin.'),
    label: repeatedFlag('K=V', 'Attach a label. Repeatable.'),
    owner: textFlag('TEXT', 'Record who is responsible for it.'),
    worker: textFlag('TEXT', 'Record which worker made it.'),
    task: textFlag('TEXT', 'Record which task it belongs to.'),
    kind: textFlag('TEXT', 'Record what kind of output it is.'),
    'max-files': countFlag({helpGroup: 'LIMIT', summary: 'Refuse more files than this.'}),
    'max-bytes': sizeFlag({helpGroup: 'LIMIT', summary: 'Refuse more bytes than this, such as 500M.'}),
    base: repeatedFlag('REF', 'Also deduplicate against this artifact. A local store always does. Repeatable.'),
    verify: Flags.option({options: ['full'] as const})({
      summary: 'Reread every stored byte before adding the version.',
    }),
    'dry-run': switchFlag('Say what would be stored, and write nothing.'),
    ...limitFlags,
    ...threadFlags,
  }

  async run(): Promise<void> {
    const {args, flags} = await this.parse(Push)
    const source = args.path === '-' ? process.stdin : args.path
    const labels = parseLabels(flags.label)
    const result = await this.perform(flags, (repository, options) => push(repository, source, {...options, labels}))

    const {skipped, paths} = result
    const notes = skipped
      .slice(0, SKIPS_SHOWN)
      .map(({path, reason}) => `warning: skipped ${path}: ${SKIP_REASONS[reason]}`)
    if (skipped.length > SKIPS_SHOWN)
      notes.push(`warning: skipped ${skipped.length - SKIPS_SHOWN} more; --json lists them`)
    const summary = `${versionLabel(result)}: ${amount(result)}, ${formatSize(result.addedBytes)} added`
    if (process.stderr.isTTY && !paths && !flags.json) notes.push(`Stored ${summary}`)
    await printNotes(...notes)
    await this.report(flags, result, () =>
      paths ? [...paths.map((path) => `store ${path}`), `Would store ${summary}`] : [result.id],
    )
  }
}

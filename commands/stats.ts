import {formatSize} from '../src/base/units.js'
import {SfaCommand} from '../src/cli/command.js'
import {countFlag, optionalArg} from '../src/cli/flags.js'
import {tightenHeap} from '../src/cli/heap.js'
import {headedTable, table} from '../src/cli/output/table.js'
import {amount, count} from '../src/cli/output/text.js'
import {stats, type Stats as Result} from '../src/index.js'

const MAX_ROWS = 20
/** The share of the packs from which what they hold besides the versions is worth a line. */
const NOTABLE = 0.05

export default class Stats extends SfaCommand {
  static override summary = 'Show how much is stored, which names take the space, and what removing each would free.'
  static override examples = ['sfa stats', "sfa stats 'ci/**' --depth 2", 'sfa stats --json']
  static override args = {glob: optionalArg('Show the space of these names alone')}
  static override flags = {depth: countFlag({summary: 'Group the names that share this many first segments.'})}

  protected override readonly needsStore = true

  async run(): Promise<void> {
    const {args, flags} = await this.parse(Stats)
    tightenHeap()
    const result = await this.perform(flags, (repository, options) => stats(repository, {...options, glob: args.glob}))
    await this.report(flags, result, () => [...totals(result), ...largest(result)])
  }
}

function totals(result: Result): string[] {
  const {location, names, versions, pins, bytes, packs, storedBytes, overheadBytes, savedBytes} = result
  const apart = {deduplication: result.deduplicatedBytes, compression: result.compressedBytes}
  const spent = storedBytes - (bytes - (apart.deduplication ?? NaN) - (apart.compression ?? NaN))
  return table([
    ['location', location],
    ['holds', `${count(versions, 'version')} of ${count(names, 'name')}, ${count(pins, 'pin')}`],
    ['content', amount(result)],
    [
      'stored',
      `${formatSize(storedBytes)} in ${count(packs, 'pack')}, and ${formatSize(overheadBytes)} of bookkeeping`,
    ],
    ['saved', `${formatSize(savedBytes)} (${bytes && Math.floor((100 * savedBytes) / bytes)}%)`],
    ...Object.entries(apart).flatMap(([how, size]) => (size ? [['', `${formatSize(size)} by ${how}`]] : [])),
    ...(spent > NOTABLE * storedBytes ? [['', `less ${formatSize(spent)} that packs hold besides the versions`]] : []),
  ])
}

function largest({usage}: Result): string[] {
  if (!usage?.length) return []
  const rows = usage
    .slice(0, MAX_ROWS)
    .map(({name, versions, bytes, storedBytes, uniqueBytes}) => [
      name,
      String(versions),
      ...[bytes, storedBytes, uniqueBytes].map(formatSize),
    ])
  const more = usage.length - rows.length
  return [
    '',
    ...headedTable(['NAME', 'VERSIONS', 'CONTENT', 'STORED', 'WOULD FREE'], rows, [1, 2, 3, 4]),
    ...(more > 0 ? [`And ${more} more. --depth groups them, and --json lists them all.`] : []),
  ]
}

import {formatDuration, formatSize} from '../../src/base/units.js'
import {SfaCommand} from '../../src/cli/command.js'
import {rootFlag} from '../../src/cli/flags.js'
import {headedTable} from '../../src/cli/output/table.js'
import {shortTime} from '../../src/cli/output/text.js'
import {listTokens, type Token} from '../../src/index.js'

export default class TokenList extends SfaCommand {
  static override summary = 'List the tokens of a store by id, with their rights and use.'
  static override examples = ['sfa token list --root /srv/sfa']
  static override flags = rootFlag

  async run(): Promise<void> {
    const {flags} = await this.parse(TokenList)
    const result = await this.performOnStore(flags, listTokens, flags.root)
    const rows = result.tokens.map(row)
    await this.report(flags, result, () => headedTable(['ID', 'EXPIRES', 'UPLOADED', 'RIGHTS'], rows))
  }
}

function row({id, expiresAt, usedBytes, maxBytes, admin, read, write, movePin, maxTtl, maxStored}: Token): string[] {
  const rights = admin
    ? ['admin']
    : Object.entries({read, write, move: movePin}).flatMap(([right, globs]) => globs.map((glob) => `${right} ${glob}`))
  if (maxStored !== undefined) rights.push(`hold ${formatSize(maxStored)}`)
  if (maxTtl !== undefined) rights.push(`keep for ${formatDuration(maxTtl)}`)
  const uploaded = formatSize(usedBytes) + (maxBytes === null ? '' : ` of ${formatSize(maxBytes)}`)
  return [id, expiresAt ? shortTime(expiresAt) : 'never', uploaded, rights.join(', ')]
}

import {SfaCommand} from '../src/cli/command.js'
import {requiredArg} from '../src/cli/flags.js'
import {versionLabel} from '../src/cli/output/text.js'
import {unshare} from '../src/index.js'

export default class Unshare extends SfaCommand {
  static override summary = 'End a share link.'
  static override description = 'It needs the token that made the link, or an admin token.'
  static override examples = ['sfa unshare 3f9c2a71d04e --remote ci']
  static override args = {id: requiredArg('The id that `sfa share` gave, or the link itself')}

  async run(): Promise<void> {
    const {args, flags} = await this.parse(Unshare)
    const result = await this.perform(flags, (repository, options) => unshare(repository, args.id, options))
    await this.report(flags, result, () => [
      `Ended the link ${result.id} to ${versionLabel(result)}${result.path && `:${result.path}`}`,
    ])
  }
}

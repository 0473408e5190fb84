import {SfaCommand} from '../src/cli/command.js'
import {durationFlag, REF, requiredArg} from '../src/cli/flags.js'
import {printNotes} from '../src/cli/output/streams.js'
import {shortTime, versionLabel} from '../src/cli/output/text.js'
import {share} from '../src/index.js'

export default class Share extends SfaCommand {
  static override summary = 'Print a link that needs no token, and reaches only one version or path.'
  static override description =
    'The remote must be an sfa server. The link ends with `sfa unshare`, and with the token that made it.'
  static override examples = ['sfa share web/coverage --remote ci', 'sfa share web/build@3:dist/app.js --ttl 1h']
  static override args = {ref: requiredArg(`${REF}, with :PATH to share a part`)}
  static override flags = {ttl: durationFlag({summary: 'End the link after this long (default: 7d).'})}

  async run(): Promise<void> {
    const {args, flags} = await this.parse(Share)
    const result = await this.perform(flags, (repository, options) => share(repository, args.ref, options))
    await this.report(flags, result, () => [result.url])
    const {id, path, expiresAt} = result
    if (!flags.json)
      await printNotes(
        `Shared ${versionLabel(result)}${path && `:${path}`} until ${shortTime(expiresAt)}. \`sfa unshare ${id}\` ends that.`,
      )
  }
}

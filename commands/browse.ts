import {once} from 'node:events'
import {SfaCommand} from '../src/cli/command.js'
import {optionalArg, REF, switchFlag} from '../src/cli/flags.js'
import {interruption} from '../src/cli/interrupt.js'
import {browse} from '../src/index.js'
import {openInBrowser} from '../src/platform/system/programs.js'

export default class Browse extends SfaCommand {
  static override summary = 'Look at a store or a remote in a web browser.'
  static override description =
    'It serves the pages on loopback until Ctrl-C, under a random address that it prints. Whoever has that address has your rights.'
  static override examples = [
    'sfa browse',
    'sfa browse web/coverage:index.html --remote ci',
    'sfa browse task/fix-login --no-open',
  ]
  static override args = {ref: optionalArg(`Where to start: ${REF}, with :PATH for a part; or task/TASK`)}
  static override flags = {'no-open': switchFlag('Only print the address.')}
  protected override readonly needsStore = true

  async run(): Promise<void> {
    const {args, flags} = await this.parse(Browse)
    await this.perform(flags, async (repository, options) => {
      const pages = await browse(repository, {...options, ref: args.ref})
      try {
        await this.report(flags, {url: pages.url}, () => [pages.url])
        if (!options.noOpen)
          openInBrowser(pages.launchUrl, () =>
            options.onWarning?.('No browser could be started. Open the address yourself.'),
          )
        if (!interruption.aborted) await once(interruption, 'abort')
      } finally {
        await pages.close()
      }
    })
  }
}

import {SfaCommand} from '../../src/cli/command.js'
import {requiredArg} from '../../src/cli/flags.js'
import {removeRemote} from '../../src/index.js'

export default class RemoteRemove extends SfaCommand {
  static override summary = "Forget a remote's name. What it holds stays."
  static override examples = ['sfa remote remove ci']
  static override args = {name: requiredArg("The remote's name")}

  async run(): Promise<void> {
    const {args, flags} = await this.parse(RemoteRemove)
    const remote = await removeRemote(args.name)
    await this.report(flags, remote, () => [`Removed the name ${remote.name} for ${remote.url}`])
  }
}

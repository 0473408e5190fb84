import {SfaCommand} from '../../src/cli/command.js'
import {requiredArg} from '../../src/cli/flags.js'
import {unsetRetention} from '../../src/index.js'

export default class RetentionUnset extends SfaCommand {
  static override summary = 'Remove a retention rule.'
  static override examples = ["sfa retention unset 'pr/**'"]
  static override args = {glob: requiredArg("The rule's pattern, as it was set")}

  async run(): Promise<void> {
    const {args, flags} = await this.parse(RetentionUnset)
    const rule = await this.perform(flags, (repository, options) => unsetRetention(repository, args.glob, options))
    await this.report(flags, rule, () => [`Removed the rule for ${rule.glob}`])
  }
}

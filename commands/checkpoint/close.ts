import {SfaCommand} from '../../src/cli/command.js'
import {taskArg} from '../../src/cli/flags.js'
import {closeTask} from '../../src/index.js'

export default class CheckpointClose extends SfaCommand {
  static override summary = 'End a task, so that retention applies to its artifacts again. Its history stays.'
  static override examples = ['sfa checkpoint close fix-login']
  static override args = taskArg

  async run(): Promise<void> {
    const {args, flags} = await this.parse(CheckpointClose)
    const result = await this.perform(flags, (repository, options) => closeTask(repository, args.task, options))
    await this.report(flags, result, () => [`Closed ${result.task} at revision ${result.revision}`])
  }
}

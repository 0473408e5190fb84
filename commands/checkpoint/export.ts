import {SfaCommand} from '../../src/cli/command.js'
import {outputFlag, switchFlag, taskArg} from '../../src/cli/flags.js'
import {exportCheckpoint} from '../../src/index.js'

export default class CheckpointExport extends SfaCommand {
  static override summary = "Write a task's latest checkpoint as a bare DSSE envelope."
  static override examples = ['sfa checkpoint export release --output release.dsse.json']
  static override args = taskArg
  static override flags = {
    output: outputFlag('The file to create.'),
    overwrite: switchFlag('Replace FILE if it exists.'),
  }

  async run(): Promise<void> {
    const {args, flags} = await this.parse(CheckpointExport)
    const result = await this.perform(flags, (repository, options) =>
      exportCheckpoint(repository, args.task, flags.output, options),
    )
    await this.report(flags, result, () => [
      `Exported revision ${result.revision} of ${result.task} to ${flags.output}`,
    ])
  }
}

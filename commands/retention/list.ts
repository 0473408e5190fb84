import {isForTasks} from '../../src/artifacts/retention/rules.js'
import {SfaCommand} from '../../src/cli/command.js'
import {table} from '../../src/cli/output/table.js'
import {ruleText} from '../../src/cli/output/text.js'
import {listRetention} from '../../src/index.js'

export default class RetentionList extends SfaCommand {
  static override summary = 'List the retention rules.'
  static override examples = ['sfa retention list']

  async run(): Promise<void> {
    const {flags} = await this.parse(RetentionList)
    const result = await this.perform(flags, listRetention)
    await this.report(flags, result, () =>
      table(result.rules.map((rule) => [isForTasks(rule) ? 'tasks' : 'names', rule.glob, ruleText(rule)])),
    )
  }
}

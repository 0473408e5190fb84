import {SfaCommand} from '../../src/cli/command.js'
import {countFlag, durationFlag, requiredArg, switchFlag} from '../../src/cli/flags.js'
import {ruleText} from '../../src/cli/output/text.js'
import {setRetention} from '../../src/index.js'

export default class RetentionSet extends SfaCommand {
  static override summary = 'Say which versions of matching names, or which ended tasks, gc keeps.'
  static override description =
    'Versions are counted for each name, unless --across-names is given. Pins outrank ttl, ttl outranks rules, and any matching rule that keeps a version wins. A pattern that starts with task/ is for tasks, and takes only --keep-for.'
  static override examples = [
    "sfa retention set 'pr/**' --keep-for 7d",
    'sfa retention set nightly --keep-last 10 --keep-for 30d',
    "sfa retention set 'ci/*/web' --keep-last 20 --across-names",
    "sfa retention set 'task/pr-*' --keep-for 30d",
  ]
  static override args = {glob: requiredArg('The names that the rule is for, or task/ and the tasks')}
  static override flags = {
    'keep-last': countFlag({summary: 'Keep this many of the newest versions.'}),
    'across-names': switchFlag("Count the newest among all matching names, as for names that hold a run's id."),
    'keep-for': durationFlag({summary: 'Keep versions younger than this, or tasks for this long after they end.'}),
  }

  async run(): Promise<void> {
    const {args, flags} = await this.parse(RetentionSet)
    const rule = await this.perform(flags, (repository, options) => setRetention(repository, args.glob, options))
    await this.report(flags, rule, () => [`Set the rule for ${rule.glob}: ${ruleText(rule)}`])
  }
}

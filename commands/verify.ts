import {SfaCommand} from '../src/cli/command.js'
import {optionalArg, REF, signedFlags} from '../src/cli/flags.js'
import {tightenHeap} from '../src/cli/heap.js'
import {count, damageLines, damageSummary, signedLines} from '../src/cli/output/text.js'
import {SfaError, verify} from '../src/index.js'

export default class Verify extends SfaCommand {
  static override summary = 'Reread every byte and name what is damaged.'
  static override description = 'Its only change is to record damaged packs, so that no later push builds on them.'
  static override examples = ['sfa verify', 'sfa verify pin/release --signed']
  static override args = {ref: optionalArg(`Only this artifact: ${REF}`)}
  static override flags = signedFlags

  async run(): Promise<void> {
    const {args, flags} = await this.parse(Verify)
    tightenHeap()
    const result = await this.perform(flags, (repository, options) => verify(repository, {...options, ref: args.ref}))
    const {ok, checked, faults} = result
    if (ok)
      return this.report(flags, result, () => [
        `Verified ${count(checked, 'artifact')}: no damage`,
        ...signedLines(result),
      ])

    const message = `Found damage in ${damageSummary(result)}`
    const hint = faults.some(({file}) => file === 'index')
      ? 'Run `sfa reindex` to rebuild the index, or `sfa repair`.'
      : 'Run `sfa repair`, with --from if a remote has the damaged artifacts. Pushing the original files again gives an intact version, from which `sfa repair` restores what earlier ones share with it.'
    await this.reportDamage(flags, result, damageLines(result), new SfaError('corrupt', message, {hint}))
  }
}

import {SfaCommand} from '../../src/cli/command.js'
import {repeatedFlag, requiredArg} from '../../src/cli/flags.js'
import {addTrust} from '../../src/index.js'

export default class TrustAdd extends SfaCommand {
  static override summary = "Trust a public key's checkpoints."
  static override examples = [
    'sfa trust add ci ci-key.pub',
    "sfa trust add pull-requests 'ssh-ed25519 AAAA…' --task 'pr/**'",
  ]
  static override args = {
    principal: requiredArg('Who holds the key'),
    key: requiredArg('An ssh-ed25519 line, a PEM public key, or a file with one'),
  }
  static override flags = {task: repeatedFlag('GLOB', 'Only for tasks that match. Repeatable.')}

  async run(): Promise<void> {
    const {args, flags} = await this.parse(TrustAdd)
    const entry = await addTrust(args.principal, args.key, {tasks: flags.task})
    await this.report(flags, entry, () => [
      `Trusting ${entry.principal} (${entry.fingerprint}) for ${entry.tasks?.join(', ') ?? 'all tasks'}`,
    ])
  }
}

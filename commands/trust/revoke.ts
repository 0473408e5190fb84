import {SfaCommand} from '../../src/cli/command.js'
import {requiredArg} from '../../src/cli/flags.js'
import {revokeTrust} from '../../src/index.js'

export default class TrustRevoke extends SfaCommand {
  static override summary = 'Refuse a key from now on, whenever it claims to have signed.'
  static override examples = ['sfa trust revoke ci']
  static override args = {key: requiredArg('A principal, a fingerprint, a public key, or a file with one')}

  async run(): Promise<void> {
    const {args, flags} = await this.parse(TrustRevoke)
    const result = await revokeTrust(args.key)
    await this.report(flags, result, () => result.revoked.map((fingerprint) => `Revoked ${fingerprint}`))
  }
}

import {SfaCommand} from '../../src/cli/command.js'
import {showKey} from '../../src/index.js'

export default class KeyShow extends SfaCommand {
  static override summary = 'Print the public half of the signing key.'
  static override examples = ['sfa key show', 'sfa key show --json']

  async run(): Promise<void> {
    const {flags} = await this.parse(KeyShow)
    const key = await showKey()
    await this.report(flags, key, () => [key.publicKey])
  }
}

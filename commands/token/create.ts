import {SfaCommand} from '../../src/cli/command.js'
import {durationFlag, repeatedFlag, rootFlag, sizeFlag, switchFlag} from '../../src/cli/flags.js'
import {createToken} from '../../src/index.js'

export default class TokenCreate extends SfaCommand {
  static override summary = 'Make a token for `sfa serve`, and print it this once.'
  static override description = 'Globs match names, pin/LABEL and task/TASK. The store keeps only a hash of the token.'
  static override examples = [
    "sfa token create --root /srv/sfa --read '**' --write 'pr/**' --ttl 90d --max-bytes 50G",
    "sfa token create --root /srv/sfa --read 'web/**' --move-pin prod",
  ]
  static override flags = {
    ...rootFlag,
    read: repeatedFlag('GLOB', 'What it may list and read. Repeatable.'),
    write: repeatedFlag('GLOB', 'What it may add. Repeatable.'),
    'move-pin': repeatedFlag(
      'GLOB',
      'The pins that it may make and move, to what it may read. It removes none. Repeatable.',
    ),
    admin: switchFlag('Allow everything, including rm, gc, retention, and moving or removing pins.'),
    ttl: durationFlag({summary: 'Let it expire after this long.'}),
    'max-bytes': sizeFlag({summary: 'How much it may upload in all.'}),
    'max-stored': sizeFlag({summary: 'How much its versions and tasks may take at any one time.'}),
    'max-ttl': durationFlag({
      summary: 'Let each version that it stores expire after at most this long. It then cannot pin.',
    }),
  }

  async run(): Promise<void> {
    const {flags} = await this.parse(TokenCreate)
    const result = await this.performOnStore(flags, createToken, flags.root)
    await this.report(flags, result, () => [result.token])
  }
}

import {SfaCommand} from '../../src/cli/command.js'
import {requiredArg} from '../../src/cli/flags.js'
import {addRemote} from '../../src/index.js'

export default class RemoteAdd extends SfaCommand {
  static override summary = 'Give a remote a name.'
  static override examples = ['sfa remote add ci s3://artifacts/ci', 'sfa remote add shared /mnt/nfs/sfa']
  static override args = {
    name: requiredArg('What --remote will call it'),
    url: requiredArg('A directory, s3://bucket/prefix or an http(s) URL'),
  }

  async run(): Promise<void> {
    const {args, flags} = await this.parse(RemoteAdd)
    const remote = await addRemote(args.name, args.url)
    await this.report(flags, remote, () => [`Added ${remote.name} for ${remote.url}`])
  }
}

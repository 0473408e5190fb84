import {SfaCommand} from '../src/cli/command.js'
import {durationFlag, rootFlag, sizeFlag, textFlag} from '../src/cli/flags.js'
import {printLog} from '../src/cli/output/streams.js'
import {supervise, supervised} from '../src/cli/supervise.js'
import {serve} from '../src/index.js'

export default class Serve extends SfaCommand {
  static override summary = 'Share a store over HTTP, and show it as web pages, to the holders of its tokens.'
  static override description =
    'It logs each request as a line of JSON on stderr. It runs until SIGINT or SIGTERM, lets requests under way finish, and exits 0. Beyond loopback it needs --cert and --key, or SFA_ALLOW_HTTP=1.'
  static override examples = [
    'sfa serve --root /srv/sfa',
    'sfa serve --root /srv/sfa --listen 0.0.0.0:443 --cert chain.pem --key key.pem',
    'sfa serve --root /srv/sfa --gc-every 1h --max-size 500G --oidc oidc.yml',
  ]
  static override flags = {
    ...rootFlag,
    listen: textFlag('HOST:PORT', 'Where to listen (default 127.0.0.1:7420). Port 0 takes a free one.'),
    cert: textFlag('FILE', 'The certificate chain for TLS, in PEM.'),
    key: textFlag('FILE', "The certificate's private key, in PEM."),
    oidc: textFlag('FILE', "Accept CI jobs' OIDC tokens, by the rules in this file."),
    'gc-every': durationFlag({summary: 'Run gc this long after its last run.'}),
    'max-size': sizeFlag({summary: 'Have that gc evict the unpinned versions that do not fit in this.'}),
  }

  async run(): Promise<void> {
    const {flags} = await this.parse(Serve)
    const parent = supervised()
    if (!parent) {
      process.exitCode = await supervise()
      return
    }
    await this.performWith(flags, async (open, options) => {
      const listen = parent.listen ?? flags.listen
      const server = await serve(await open.store(flags.root), {...options, listen, onLog: printLog})
      try {
        parent.announce(server.url)
        if (!parent.listen) await this.report(flags, {url: server.url}, () => [`Listening on ${server.url}`])
        await parent.stopped()
      } finally {
        await server.close()
      }
    })
  }
}

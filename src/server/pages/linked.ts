// Serves stored files under a link that carries its own right: a share link, or one of `ContentLinks`. No sign-in counts here.
import {Directory} from '../../artifacts/read/directory.js'
import {type Opened, openVersion} from '../../artifacts/read/listing.js'
import {hasCode, SfaError} from '../../base/error.js'
import type {RawPath} from '../../format/objects/tree.js'
import {joinRaw, toText} from '../../platform/paths.js'
import {decodeRaw, encodeRaw} from '../http/addresses.js'
import type {HttpExchange} from '../http/exchange.js'
import {route, type Route} from '../http/router.js'
import {sendFile, sendTar} from '../http/send-file.js'
import {href, html, relative} from './html.js'
import {redirect, sendFailure, sendPage} from './layout.js'
import {button, card, ENTRIES_PER_PAGE, entryPager, entryTable} from './parts.js'
import {Fields} from './visit.js'

/** Without `allow-same-origin` a document has an origin of its own, and so no cookie of the pages, and no way to read them. */
export const SANDBOX = 'allow-scripts allow-popups allow-downloads'
const POLICY = `sandbox ${SANDBOX}; default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'none'`

const ADVICE = {
  share: 'Ask whoever sent it for a new one.',
  content: 'Open the file again from the page of its version.',
}

/** The route for `/AREA/SECRET/PATH`. `open` gives what a secret reaches. */
export function linkRoute(
  area: keyof typeof ADVICE,
  open: (exchange: HttpExchange, secret: string) => Promise<Opened | undefined>,
): Route {
  return route({
    method: 'GET',
    path: `/${area}/*`,
    async auth(exchange, rest) {
      exchange.response.setHeader('referrer-policy', 'no-referrer').setHeader('x-robots-tag', 'noindex')
      const root = await open(exchange, rest.split('/', 1)[0]!)
      if (!root) throw new SfaError('not-found', 'This link has ended, or was not copied whole', {hint: ADVICE[area]})
      return root
    },
    handler: sendLinked,
    onError: (exchange, error) => sendFailure(exchange, error),
  })
}

async function sendLinked(exchange: HttpExchange, root: Opened, rest: string): Promise<void> {
  const [, secret, below] = /^([^/]*)(?:\/(.*))?$/s.exec(rest)!
  const path = decodeRaw(below ?? '').replace(/\/$/, '')
  const opened = path === '' ? root : await descend(exchange, root, path)
  const isDirectory = opened.node.type === 'directory'
  // A report's relative links need the slash after a directory, and a download needs its file's name.
  if (below === undefined) redirect(exchange, `./${secret!}/`)
  else if (isDirectory && path !== '' && !below.endsWith('/')) redirect(exchange, `./${encodeRaw(opened.name)}/`)
  else if (!isDirectory && path === '') redirect(exchange, `./${encodeRaw(opened.name)}`)
  else await (isDirectory ? sendDirectory(exchange, opened, path) : sendSandboxed(exchange, opened))
}

async function sendDirectory(exchange: HttpExchange, opened: Opened, path: RawPath): Promise<void> {
  const query = new Fields(exchange.query)
  if (query.text('view') === 'tar') return sendTar(exchange, opened)
  const start = query.count('start') ?? 0
  const directory = await Directory.read(opened.objects, opened.node)
  const [entries, total, index] = [directory.list(start, ENTRIES_PER_PAGE), directory.size, directory.indexPage]
  if (index !== undefined && query.text('view') !== 'files')
    return sendSandboxed(exchange, await descend(exchange, opened, index))
  const title = toText(opened.name) || 'Shared files'
  const files = entryTable(entries, ({name, type}) => relative(type === 'directory' ? `${name}/` : name))
  const body = [
    html`<div class="row spread">
      <h1>${title}</h1>
      ${button('Download as tar', href('', {view: 'tar'}), 'primary')}
    </div>`,
    card('Files', files, {
      actions: path !== '' && button('Up', relative('../')),
      footer: entryPager(start, total, (next) => href('', {view: 'files', start: next})),
    }),
  ]
  sendPage(exchange, {title, body})
}

/** A path is matched against the names in trees, which are never `..`, and no symbolic link is followed. */
async function descend({repository}: HttpExchange, root: Opened, path: RawPath): Promise<Opened> {
  const absent = new SfaError('not-found', 'This link has no such file', {
    hint: 'It reaches only what was shared, and nothing beside or above that.',
  })
  if (root.node.type !== 'directory') {
    if (path !== root.name) throw absent
    return root
  }
  return openVersion(repository, root.version, joinRaw(root.path, path), root.objects).catch((error: unknown) => {
    throw hasCode(error, 'not-found') ? absent : error
  })
}

function sendSandboxed(exchange: HttpExchange, opened: Opened): Promise<void> {
  if (opened.node.type === 'symlink')
    throw new SfaError('not-found', 'This is a symbolic link, and is not followed', {
      hint: 'The tar of its directory has it.',
    })
  exchange.response.setHeader('content-security-policy', POLICY).setHeader('cache-control', 'private, no-cache')
  // To a sandboxed report, its own modules, fonts and data are of another origin.
  exchange.response.setHeader('access-control-allow-origin', '*')
  return sendFile(exchange, opened, {inline: true})
}

// The share links that a viewer has made, and the forms that make and end one.
import {sharesOf} from '../../artifacts/share.js'
import {parseDuration} from '../../base/units.js'
import type {Share} from '../../repository/shares.js'
import {addressOf, attribute, type Content, href, html, type Html} from './html.js'
import {type Page, redirect, sendPage} from './layout.js'
import {button, card, exactly, form, state, table, versionLink, when} from './parts.js'
import {asShown, openAsShown, requireDeliverable} from './shown.js'
import type {Fields, Viewer, Visit} from './visit.js'

const PER_PAGE = 100

const endForm = (viewer: Viewer, {id}: Share): Html =>
  form(viewer, href('unshare', {id}), html`<button class="quiet">End this link</button>`)

export async function linksPage({repository, viewer, query}: Visit): Promise<Page> {
  const start = query.count('start') ?? 0
  const all = (await sharesOf(repository).list()).sort((a, b) => Date.parse(b.expiresAt) - Date.parse(a.expiresAt))
  const row = (share: Share): Content[] => [
    [versionLink(share), share.path && ` : ${share.path}`],
    html`<code>${share.id}</code>`,
    when(share.expiresAt),
    endForm(viewer, share),
  ]
  const list =
    all.length > 0
      ? table(['Reaches', ['Id', 'wide'], ['Ends', 'number'], ['', 'fit']], all.slice(start, start + PER_PAGE).map(row))
      : state(
          'No share links',
          'A link lets anyone see one version or path, without a token. Make one on its page, or with `sfa share`.',
        )
  const footer = all.length > start + PER_PAGE && button('Next', href('links', {start: start + PER_PAGE}))
  return {title: 'Share links', section: 'Links', body: [html`<h1>Share links</h1>`, card('', list, {footer})]}
}

export async function shareAction(visit: Visit, fields: Fields): Promise<void> {
  const {repository, viewer, exchange} = visit
  const shown = await openAsShown(visit)
  await requireDeliverable(repository, shown)
  const share = await sharesOf(repository).create(shown.ref, shown.path, parseDuration(fields.required('ttl')))
  const body = html`<div class="body">
    <code class="copy">${attribute(share.url)}</code>
    <p>
      Anyone who has it can read ${versionLink(share)}${share.path && ` : ${share.path}`} until
      ${exactly(share.expiresAt)}, and nothing else.
    </p>
    <p class="dim">
      Copy it now, since it is not shown again. It ends sooner if the version is removed, or your token ends.
    </p>
    <div class="row">${button('Back', href('artifact', asShown(shown)))}${endForm(viewer, share)}</div>
  </div>`
  sendPage(exchange, {title: 'Your link', section: 'Links', body: [html`<h1>Your link</h1>`, card('', body)]}, viewer)
}

export async function unshareAction({repository, query, exchange}: Visit): Promise<void> {
  await sharesOf(repository).remove(query.required('id'))
  redirect(exchange, addressOf('links'))
}

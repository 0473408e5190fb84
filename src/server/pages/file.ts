// Shows one file: text with line numbers, an image, or an HTML report in a sandbox.
import {formatSize} from '../../base/units.js'
import {decodeLinkTarget} from '../../format/objects/tree.js'
import {readObject} from '../../objects/read-objects.js'
import {toText} from '../../platform/paths.js'
import {sourceOf} from '../../preview/chunks.js'
import {type Line, readLines} from '../../preview/lines.js'
import {encodeRaw} from '../http/addresses.js'
import {typeOf} from '../http/send-file.js'
import {attribute, type Content, href, html, type Html} from './html.js'
import {SANDBOX} from './linked.js'
import {button, card, state} from './parts.js'
import {requireDeliverable, type Shown} from './shown.js'
import type {Visit} from './visit.js'

/** How much text one page shows. */
const PART_BYTES = 64 * 1024
/** A log that does not fit opens at its end, as does any file larger than this. */
const LARGE_BYTES = 1024 * 1024
const LOG = /(\b|_)logs?(\b|_)|\.(out|err)$/i
const IMAGE = /^image\/(png|jpeg|gif|webp|avif|svg\+xml|bmp|vnd\.microsoft\.icon)$/

export async function fileCard(visit: Visit, shown: Shown): Promise<Html> {
  const {objects, node, name, ref, path} = shown
  if (node.type === 'symlink') {
    const target = toText(decodeLinkTarget(await readObject(objects, node)))
    return card(
      'Symbolic link',
      html`<p class="body">
        <span>It leads to <code>${target}</code>, which is not followed here.</span>
      </p>`,
    )
  }
  const title = html`${toText(name)} <span class="dim small">${formatSize(node.size)}</span>`
  const type = typeOf(name)
  const isRendered = type === 'text/html' || IMAGE.test(type)
  if (!isRendered || visit.query.text('view') === 'source')
    return textCard(visit, shown, title, isRendered && button('Rendered', href('artifact', {ref, path})))

  await requireDeliverable(visit.repository, shown)
  const address = attribute(visit.site.links.addressOf(visit, shown) + encodeRaw(path || name))
  const actions = [
    /html|svg/.test(type) && button('Source', href('artifact', {ref, path, view: 'source'})),
    html`<a class="button quiet" href="${address}" target="_blank" rel="noreferrer">Open in a new tab</a>`,
  ]
  const rendered =
    type === 'text/html'
      ? html`<iframe
          title="${toText(name)}"
          src="${address}"
          sandbox="${SANDBOX}"
          referrerpolicy="no-referrer"
        ></iframe>`
      : html`<div class="image"><img src="${address}" alt="${toText(name)}" referrerpolicy="no-referrer" /></div>`
  return card(title, rendered, {actions})
}

async function textCard(
  {query, repository, exchange}: Visit,
  shown: Shown,
  title: Html,
  otherView: Content,
): Promise<Html> {
  const {objects, node, name, ref, path} = shown
  const {size} = node
  const last = Math.max(0, size - PART_BYTES)
  // `from` starts a part and `to` ends one, so that going back from the end leaves no gap and repeats nothing.
  const [askedFrom, askedTo] = [
    query.count('from'),
    query.count('to') ?? (size > LARGE_BYTES || LOG.test(name) ? size : undefined),
  ]
  const from = Math.min(askedFrom ?? Math.max(0, (askedTo ?? 0) - PART_BYTES), size)
  const to = Math.min(askedFrom === undefined && askedTo !== undefined ? askedTo : from + PART_BYTES, size)
  const source = await sourceOf(objects, node, repository.traits.isTrusted, {signal: exchange.signal})
  const lines = await readLines(source, from, to)
  if (!lines) return card(title, state('This file is not text', 'Download it to open it.'), {actions: otherView})
  if (size === 0) return card(title, state('Nothing here', 'This file is empty.'), {actions: otherView})

  const part = (text: string, range: {from: number} | {to: number}): Html =>
    button(text, href('artifact', {ref, path, view: query.text('view'), ...range}))
  const pager = last > 0 && [
    from > 0 && [part('Start', {from: 0}), part('Earlier', {to: from})],
    to < size && [part('Later', {from: to}), part('End', {to: size})],
  ]
  const where =
    to === size
      ? `The last ${formatSize(to - from)}`
      : `${formatSize(to - from)} from ${from === 0 ? 'the start' : `byte ${from.toLocaleString('en')}`}`
  const numbering = (lines[0]?.number ?? 0) < 0 && ', with lines counted from the end'
  const footer = pager && html`<span class="dim small">${where}${numbering}</span><span class="row">${pager}</span>`
  const rows = html`<table class="lines" aria-label="Lines of the file">
    ${lines.map(lineRow)}
  </table>`
  // A box that scrolls, and starts at its bottom.
  const body = from > 0 && to === size ? html`<div class="log" tabindex="0">${rows}</div>` : rows
  return card(title, body, {actions: [pager, otherView], footer})
}

// prettier-ignore
const lineRow = ({number, text}: Line): Html =>
  number === undefined
    ? html`<tr><td></td><td><pre>${text}</pre></td></tr>`
    : html`<tr id="L${number}"><td><a href="#L${number}" tabindex="-1">${number}</a></td><td><pre>${text}</pre></td></tr>`

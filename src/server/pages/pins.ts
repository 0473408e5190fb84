// The pins, the history of each, and the forms that make and remove one.
import {PINS, readPin} from '../../artifacts/names/pin-refs.js'
import {parseVersion} from '../../artifacts/names/version-ref.js'
import {logPin, pin, type PinMove, unpin} from '../../artifacts/retention/pin.js'
import {SfaError} from '../../base/error.js'
import {formatSize} from '../../base/units.js'
import {addressOf, type Content, href, html, type Html} from './html.js'
import {type Page, redirect} from './layout.js'
import {button, card, exactly, form, state, table, tag, versionLink, when} from './parts.js'
import {openAsShown} from './shown.js'
import type {Fields, Viewer, Visit} from './visit.js'

const PER_PAGE = 100

export const unpinForm = (viewer: Viewer, label: string, id: string): Html =>
  form(viewer, href('unpin', {label, id}), html`<button class="quiet" aria-label="Unpin ${label}">Unpin</button>`)

export async function pinsPage(visit: Visit): Promise<Page> {
  const {repository, query} = visit
  if (query.raw('label') !== undefined) return historyPage(visit, query.required('label'))
  const after = query.text('after')
  const pins = []
  for await (const ref of repository.listRefs(PINS, after && PINS + after))
    if (pins.push({label: ref.key.slice(PINS.length), ...parseVersion(ref)}) > PER_PAGE) break
  const hasMore = pins.splice(PER_PAGE).length > 0
  const rows = pins.map(({label, record, version}) => [
    html`<a href="${href('artifact', {ref: PINS + label})}">${PINS}${label}</a>`,
    `${record.name}@${version}`,
    formatSize(record.bytes),
    when(record.createdAt),
    button('History', href('pins', {label})),
  ])
  const list =
    rows.length > 0
      ? table(['Pin', 'Version', ['Size', 'number wide'], ['Created', 'number wide'], ['', 'fit']], rows)
      : state(
          'No pins',
          'A pin keeps a version from expiring, and gives it a lasting address. Make one on the page of a version, or with `sfa pin`.',
        )
  return {
    title: 'Pins',
    section: 'Pins',
    body: [
      html`<h1>Pins</h1>`,
      card('', list, {footer: hasMore && button('Next', href('pins', {after: pins.at(-1)!.label}))}),
    ],
  }
}

async function historyPage({repository, viewer}: Visit, given: string): Promise<Page> {
  const {label, moves} = await logPin(repository, given)
  const row = ({target, isGone, at, by, token}: PinMove, i: number): Content[] => {
    const earlier = moves.slice(i + 1).find((each) => each.target)
    const label = (each: PinMove): string => `${each.target!.name}@${each.target!.version}`
    return [
      !target
        ? tag('removed', 'bad')
        : isGone
          ? [label(moves[i]!), ' ', tag('gone')]
          : [versionLink(target), ' ', i === 0 && tag('now', 'good')],
      at && exactly(at),
      [by, token && `token ${token}`].filter(Boolean).join(', '),
      target &&
        !isGone &&
        earlier &&
        !earlier.isGone &&
        button('Changes', href('compare', {from: label(earlier), to: label(moves[i]!)})),
    ]
  }
  const current = moves[0]!.target
  const heading = html`<div class="row spread">
    <h1>${PINS}${label}</h1>
    <div class="row">
      ${current && [button('Open', href('artifact', {ref: PINS + label})), viewer.isAdmin && unpinForm(viewer, label, current.id)]}
    </div>
  </div>`
  return {
    title: PINS + label,
    section: 'Pins',
    body: [heading, card('History', table(['Pointed at', 'Since', ['Moved by', 'wide'], ['', 'fit']], moves.map(row)))],
  }
}

export async function pinAction(visit: Visit, fields: Fields): Promise<void> {
  const {ref} = await openAsShown(visit)
  const options = {as: fields.text('label'), force: fields.text('move') !== undefined}
  await pin(visit.repository, ref, options).catch((error: unknown) => {
    if (!(error instanceof SfaError) || !('existing' in error.details)) throw error
    throw new SfaError('conflict', error.message, {
      hint: 'Go back, and choose another label, or tick the box that moves the pin.',
    })
  })
  redirect(visit.exchange, addressOf('artifact', {ref}))
}

export async function unpinAction({repository, query, exchange}: Visit): Promise<void> {
  const label = query.required('label')
  const {target} = await readPin(repository, label)
  if (target && target.id !== query.required('id'))
    throw new SfaError('conflict', `The pin ${label} has moved since that page was loaded`)
  await unpin(repository, label)
  redirect(exchange, addressOf('pins', {label}))
}

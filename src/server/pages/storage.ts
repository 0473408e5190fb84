// Which names take the space, and what gc would free.
import type {NameUsage} from '../../artifacts/health/usage.js'
import {requireName} from '../../artifacts/names/resolve.js'
import {SfaError} from '../../base/error.js'
import {formatSize} from '../../base/units.js'
import {lastSegment, withAncestors} from '../../platform/paths.js'
import {addressOf, type Content, href, html, type Html} from './html.js'
import {type Page, redirect} from './layout.js'
import type {Measurement} from './measurements.js'
import {card, command, count, figure, form, notice, state, table, versionLink, when} from './parts.js'
import type {Visit} from './visit.js'

const REASONS = {
  ttl: 'Its ttl has passed',
  policy: 'No retention rule keeps it',
  'max-size': 'It does not fit in the size bound',
}

function prefixOf({query, viewer}: Visit): string {
  if (!viewer.isAdmin) {
    throw new SfaError(
      'unauthorized',
      'Storage is shown only to an admin token, since its figures tell of every name',
      {
        hint: 'Sign out, and sign in with an admin token.',
      },
    )
  }
  return query.raw('under') === undefined ? '' : requireName(query.required('under'))
}

export function storagePage(visit: Visit): Page {
  const {viewer, site} = visit
  const under = prefixOf(visit)
  const {result, error, isRunning} = site.measurements.of(under)
  const trail =
    under === ''
      ? []
      : withAncestors(under).map(
          (each) =>
            html`<span class="dim"> / </span><a href="${href('storage', {under: each})}">${lastSegment(each)}</a>`,
        )
  const heading = html`<div class="row spread">
    <h1>${under === '' ? 'Storage' : html`<a href="./storage">Storage</a>`}${trail}</h1>
    <div class="row small dim" role="status">
      ${result && html`<span>Measured ${when(result.at)}${isRunning && '. Measuring again…'}</span>`}
      ${!isRunning && form(viewer, href('storage', {under}), html`<button class="quiet">Measure again</button>`)}
    </div>
  </div>`
  const body = result
    ? [under === '' && totals(result), chart(result), result.gc && collectable(visit, result.gc)]
    : card(
        '',
        isRunning
          ? state(
              'Measuring…',
              'This reads the listing of every version, which takes a while in a large store. The page loads again by itself.',
            )
          : state(
              'The space could not be measured',
              `${error!.message}.`,
              error!.hint ?? 'Measure again, or run `sfa stats`.',
            ),
      )
  const refresh = isRunning ? {seconds: 1, address: addressOf('storage', {under})} : undefined
  return {title: 'Storage', section: 'Storage', body: [heading, body], refresh}
}

export function measureAction(visit: Visit): void {
  const under = prefixOf(visit)
  visit.site.measurements.of(under, {again: true})
  redirect(visit.exchange, addressOf('storage', {under}))
}

function totals({stats: {storedBytes, overheadBytes, bytes, savedBytes, versions, names}, gc}: Measurement): Html {
  return html`<div class="figures">
    ${figure('Stored', formatSize(storedBytes), `and ${formatSize(overheadBytes)} of bookkeeping`)}
    ${figure('Content', formatSize(bytes), `${count(versions, 'version')} of ${count(names, 'name')}`)}
    ${figure('Saved', `${bytes && Math.floor((100 * savedBytes) / bytes)}%`, 'by deduplication and compression')}
    ${figure('gc would free', formatSize(gc!.freedBytes), 'an estimate')}
  </div>`
}

const key = (kind: string, text: string): Html =>
  html`<span class="small dim"
    ><svg class="key" aria-hidden="true"><rect class="${kind}" width="10" height="10" /></svg> ${text}</span
  >`

function chart({stats: {usage}, groups}: Measurement): Html {
  if (!usage) return notice('Damage keeps the space of each name from being measured. Run sfa verify.', 'bad')
  if (usage.length === 0) return card('', state('Nothing is stored here', 'Push something, and measure again.'))
  const width = (bytes: number): string => `${Math.max(0.3, (100 * bytes) / usage[0]!.storedBytes).toFixed(1)}%`
  const row = ({name, versions, storedBytes, uniqueBytes}: NameUsage): Content[] => [
    html`<a href="${name.endsWith('/**') ? href('storage', {under: name.slice(0, -3)}) : href('', {name})}">${name}</a>
      <svg
        class="bar"
        role="img"
        aria-label="${formatSize(storedBytes)}, of which ${formatSize(uniqueBytes)} is its own"
      >
        <rect class="shared" width="${width(storedBytes)}" height="10" rx="2" />
        <rect class="own" width="${uniqueBytes > 0 ? width(uniqueBytes) : 0}" height="10" rx="2" />
      </svg>`,
    versions.toLocaleString('en'),
    formatSize(storedBytes),
    formatSize(uniqueBytes),
  ]
  return card(
    'Largest names',
    table(
      ['Name', ['Versions', 'number fit wide'], ['Stored', 'number fit'], ['Would free', 'number fit']],
      usage.map(row),
    ),
    {
      actions: [key('own', 'Freed by removing it'), key('shared', 'Others need it too')],
      footer:
        groups > usage.length &&
        html`<span class="dim small"
          >And ${count(groups - usage.length, 'smaller one')}. <code>sfa stats --json</code> lists them all.</span
        >`,
    },
  )
}

function collectable({viewer, site}: Visit, {removed, versions, tasks}: NonNullable<Measurement['gc']>): Html {
  const {maxSize} = site.measurements
  const running = command([
    'sfa',
    'gc',
    ...(maxSize === undefined ? [] : ['--max-size', String(maxSize)]),
    ...viewer.flags,
  ])
  const list =
    versions > 0
      ? table(
          ['Version', 'Why'],
          removed.map((each) => [versionLink(each), REASONS[each.reason]]),
        )
      : state(
          'No version is due',
          'gc removes a version when its ttl has passed, or no retention rule keeps it. Set rules with `sfa retention set`.',
        )
  const more =
    versions > removed.length && html`<span class="dim small">And ${count(versions - removed.length, 'other')}.</span>`
  return card(`gc would remove ${count(versions, 'version')}${tasks > 0 ? ` and ${count(tasks, 'task')}` : ''}`, list, {
    footer: [running, more],
  })
}

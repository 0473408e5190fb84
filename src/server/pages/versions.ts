// The first page: versions, newest first, and the form that finds them.
import type {Artifact} from '../../artifacts/names/describe.js'
import {isGlob} from '../../artifacts/names/resolve.js'
import {cursorAt, list, type ListOptions} from '../../artifacts/read/list.js'
import {hasCode, SfaError} from '../../base/error.js'
import {literalGlob} from '../../base/glob.js'
import {formatSize, parseDuration, requireDuration} from '../../base/units.js'
import {maskTokens} from '../../redaction/mask-tokens.js'
import {addressOf, type Content, href, html, type Html} from './html.js'
import type {Page} from './layout.js'
import {button, card, command, input, notice, select, state, table, tag, versionLink, when} from './parts.js'
import type {Visit} from './visit.js'

const PER_PAGE = 50
/** Where the index cannot narrow a search, a page looks at this many versions, and the next one goes on from there. */
const EXAMINED_PER_PAGE = 2000
const LABELS_SHOWN = 3
const AGES = {
  '': 'Any',
  '1h': 'Last hour',
  '1d': 'Last day',
  '7d': 'Last week',
  '30d': 'Last 30 days',
  '>7d': 'Older than a week',
  '>30d': 'Older than 30 days',
}

type Filter = Record<'name' | 'branch' | 'age', string | undefined> & {label: string[]}

export async function versionsPage(visit: Visit): Promise<Page> {
  const {query, repository, exchange} = visit
  const filter = {
    name: query.text('name'),
    label: query.all('label'),
    branch: query.text('branch'),
    age: query.text('age'),
  }
  const after = query.text('after')
  const page = (result: Content): Page => ({
    title: 'Versions',
    section: 'Versions',
    body: [html`<h1>Versions</h1>`, search(filter), result],
  })
  // What is searched for goes into the page's links.
  if (JSON.stringify(filter) !== maskTokens(JSON.stringify(filter)))
    throw new SfaError('usage', 'That search holds a token', {
      hint: "It is now in your browser's history, so have it revoked.",
    })
  try {
    const [, name = filter.name, number] = /^(.+)@(\d+)$/s.exec(filter.name ?? '') ?? []
    const wanted = optionsOf({...filter, name})
    const maxExamined = repository.searchVersions && EXAMINED_PER_PAGE
    const {artifacts: listed, next} = await list(repository, {
      ...wanted,
      after: after ?? wanted.after,
      limit: PER_PAGE,
      maxExamined,
      signal: exchange.signal,
    })
    const artifacts = listed.filter(({version}) => number === undefined || version === Number(number))
    const older = next === null ? undefined : {...filter, after: next}
    if (artifacts.length === 0 && older) {
      const waiting = state(
        'Searching…',
        'Nothing matches among the newer versions. A whole part of a name, or a label, is found at once.',
        button('Go on', href('', older)),
      )
      return {...page(card('', waiting)), refresh: {seconds: 0, address: addressOf('', older)}}
    }
    const footer = (after ?? older) && [
      html`<span>${after && button('Newest', href('', filter))}</span>`,
      older && button('Older', href('', older)),
    ]
    return page(card('', artifacts.length > 0 ? rows(artifacts) : nothing(visit, filter, after), {footer}))
  } catch (error) {
    if (!hasCode(error, 'usage')) throw error
    return {...page(notice(`${(error as Error).message}. Correct the search, and try again.`, 'bad')), status: 400}
  }
}

function optionsOf({name, label, branch, age}: Filter): ListOptions {
  const labels = label.map((pair): [string, string] => {
    const [, key, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? []
    if (key === undefined) throw new SfaError('usage', `A label is KEY=VALUE, not "${pair}"`)
    return [key, value!]
  })
  const span = age === undefined ? undefined : parseDuration(age.replace(/^>/, ''))
  requireDuration('The age', span)
  const time = span === undefined ? undefined : Date.now() - span
  return {
    glob: name === undefined || isGlob(name) ? name : `**/${literalGlob(name.replace(/^\/+|\/+$/g, ''))}{,/**}`,
    labels: Object.fromEntries(labels),
    branch,
    ...(age?.startsWith('>') ? {after: cursorAt(time!)} : {since: time}),
  }
}

function search({name, label, branch, age}: Filter): Html {
  return html`<form class="fields" role="search" action="./">
    ${input('Name', 'name', name, 'coverage, or web/**')}
    ${(label.length > 0 ? label : ['']).map((pair) => input('Label', 'label', pair, 'key=value'))}
    ${input('Branch', 'branch', branch, 'main')}
    ${select('Age', 'age', age && !(age in AGES) ? {...AGES, [age]: age} : AGES, age)}
    <button class="primary">Find</button>
  </form>`
}

export function labelTag(key: string, value: string, text = `${key}=${value}`): Html {
  return html`<a class="tag" href="${href('', {label: `${key}=${value}`})}">${text}</a> `
}

export const pinTag = (label: string): Html =>
  html`<a class="tag good" href="${href('pins', {label})}">pin/${label}</a> `

function rows(artifacts: readonly Artifact[]): Html {
  const row = (artifact: Artifact): Content[] => {
    const {labels, pins, files, bytes, createdAt, expiresAt} = artifact
    // Of a pipeline's many labels, these say most.
    const telling = Object.entries(labels).filter(([key]) =>
      /^(?!ci\.|cache\.)|^ci\.(branch|tag|pull-request)$/.test(key),
    )
    const tags = telling
      .slice(0, LABELS_SHOWN)
      .map(([key, value]) =>
        labelTag(key, value, `${key.replace(/^ci\./, '')}=${value}`.replace(/(?<=^.{40}).{2,}/su, '…')),
      )
    const isUnpublished = artifact.state === 'unpublished'
    const hasExpired = !isUnpublished && expiresAt !== null && Date.parse(expiresAt) <= Date.now()
    return [
      html`${versionLink(artifact)} ${pins.map(pinTag)}${isUnpublished && tag('unpublished', 'warn')}`,
      [tags, telling.length > LABELS_SHOWN && tag(`+${telling.length - LABELS_SHOWN}`)],
      files.toLocaleString('en'),
      formatSize(bytes),
      when(createdAt),
      hasExpired ? tag('expired', 'warn') : expiresAt && when(expiresAt),
    ]
  }
  return table(
    [
      'Version',
      ['Labels', 'wide'],
      ['Files', 'number wide'],
      ['Size', 'number'],
      ['Created', 'number'],
      ['Expires', 'number wide'],
    ],
    artifacts.map(row),
  )
}

function nothing({viewer}: Visit, {name, label, branch, age}: Filter, after: string | undefined): Html {
  if (after !== undefined)
    return state(
      'No further version matches',
      'A name is found by its whole parts between slashes, or by a glob.',
      button('Clear the search', href('')),
    )
  if ((name ?? label[0] ?? branch ?? age) === undefined) {
    const seen = viewer.isAdmin
      ? 'Store something, and it appears here.'
      : 'You see only the names and pins that your token may read. To store something:'
    return state('No versions yet', seen, command(['sfa', 'push', 'dist', '--name', 'web/build', ...viewer.flags]))
  }
  const wider =
    name !== undefined &&
    !isGlob(name) &&
    button(`Find names that contain “${name}”`, href('', {name: `**/*${literalGlob(name)}*{,/**}`, label, branch, age}))
  return state(
    'No version matches',
    'A name is found by its whole parts between slashes, or by a glob.',
    html`<div class="row">${wider} ${button('Clear the search', href(''))}</div>`,
  )
}

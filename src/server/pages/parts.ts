// The pieces that several pages are made of.
import {raw} from 'hono/html'
import {formatSize} from '../../base/units.js'
import type {TreeEntry} from '../../format/objects/tree.js'
import {toText} from '../../platform/paths.js'
import {type Content, href, html, type Html} from './html.js'
import type {Viewer} from './visit.js'

const UNITS: Array<[Intl.RelativeTimeFormatUnit, number]> = [
  ['year', 365 * 86_400_000],
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
]

export const count = (number: number, noun: string): string =>
  `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`

/** How long ago or ahead a time is. The exact one is its title. */
export function when(iso: string): Html {
  const ahead = Date.parse(iso) - Date.now()
  const [unit, length] = UNITS.find(([, each]) => Math.abs(ahead) >= 0.99 * each) ?? []
  const span = unit && count(Math.round(Math.abs(ahead) / length!), unit)
  const text = span ? (ahead < 0 ? `${span} ago` : `in ${span}`) : ahead > 1000 ? 'in a moment' : 'just now'
  return html`<time datetime="${iso}" title="${exactly(iso)}">${text}</time>`
}

export const exactly = (iso: string): string => `${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC`

export const tag = (text: Content, tone?: 'good' | 'bad' | 'warn'): Html =>
  html`<span class="tag ${tone}">${text}</span> `

export const notice = (text: Content, tone?: 'good' | 'bad' | 'warn'): Html =>
  html`<p class="notice ${tone}" role="status">${text}</p>`

/** Text in which what stands between backticks is code. */
const withCode = (text: string): Content =>
  text.split('`').map((part, i) => (i % 2 === 1 ? html`<code>${part}</code>` : part))

/** What stands in the place of content that is empty, on its way, or cannot be had. It says what to do. */
export function state(title: string, ...advice: Array<string | Html>): Html {
  return html`<div class="state">
    <h2>${title}</h2>
    ${advice.map((each) => (typeof each === 'string' ? html`<p>${withCode(each)}</p>` : each))}
  </div>`
}

export function card(
  title: Content,
  body: Content,
  {actions, footer}: {actions?: Content; footer?: Content} = {},
): Html {
  return html`<section class="card">
    ${
      title &&
      html`<header class="row spread">
        <h2>${title}</h2>
        ${actions && html`<div class="row">${actions}</div>`}
      </header>`
    }
    ${body} ${footer && html`<footer class="row spread">${footer}</footer>`}
  </section>`
}

/** A column's heading, and its classes: `number` aligns it right, `fit` keeps it narrow, and `wide` hides it on a phone. */
type Column = string | [heading: string, classes: string]

export function table(columns: readonly Column[], rows: ReadonlyArray<readonly Content[]>): Html {
  const all = columns.map((column) => (typeof column === 'string' ? [column, ''] : column))
  const classes = all.map(([, names]) => names && html`class="${names}"`)
  const headings = all.map(
    ([heading], i) => html`<th scope="col" ${classes[i]}>${heading || html`<span class="hidden">Actions</span>`}</th>`,
  )
  const row = (cells: readonly Content[]): Html =>
    html`<tr>
      ${cells.map((cell, i) => html`<td ${classes[i]}>${cell}</td>`)}
    </tr>`
  return html`<table class="list">
    <thead>
      <tr>
        ${headings}
      </tr>
    </thead>
    <tbody>
      ${rows.map(row)}
    </tbody>
  </table>`
}

/** A list of facts. Those without a value are left out. */
export function facts(pairs: ReadonlyArray<[string, Content]>): Html {
  return html`<dl>
    ${pairs.map(([name, value]) =>
      value
        ? html`<dt>${name}</dt>
            <dd>${value}</dd>`
        : undefined,
    )}
  </dl>`
}

export const figure = (name: string, value: Content, remark?: Content): Html =>
  html`<div class="card body">
    <span class="dim small">${name}</span><strong>${value}</strong><span class="dim small">${remark}</span>
  </div>`

export const button = (text: string, address: Html, classes = 'quiet'): Html =>
  html`<a class="button ${classes}" href="${address}">${text}</a>`

/** A form that changes something. */
export const form = ({formKey}: Viewer, action: Html, fields: Content): Html =>
  html`<form class="fields" method="post" action="${action}">
    <input type="hidden" name="key" value="${formKey}" />${fields}
  </form>`

export function select(label: string, name: string, options: Record<string, string>, chosen = ''): Html {
  const option = ([value, text]: [string, string]): Html =>
    html`<option value="${value}" ${value === chosen && raw('selected')}>${text}</option>`
  return html`<label
    >${label}<select name="${name}">
      ${Object.entries(options).map(option)}
    </select></label
  >`
}

export const input = (label: string, name: string, value = '', placeholder = ''): Html =>
  html`<label
    >${label}<input
      name="${name}"
      value="${value}"
      placeholder="${placeholder}"
      autocapitalize="none"
      spellcheck="false"
  /></label>`

export const versionLink = ({name, version}: {name: string; version: number}): Html =>
  html`<a href="${href('artifact', {ref: `${name}@${version}`})}">${name}@${version}</a>`

/** A command line, with each word quoted for a POSIX shell. One click selects it. */
export function command(words: readonly string[]): Html {
  const quote = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)
  return html`<code class="copy">${words.map(quote).join(' ')}</code>`
}

const FOLDER = raw(
  '<svg class="icon folder" viewBox="0 0 16 16" aria-hidden="true"><path d="M1 2.5h5l1.5 2H15v9H1z"/></svg>',
)
const FILE = raw(
  '<svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d="M3 1.5h6.5l3.5 3.5v9.5H3zM9.5 1.5V5H13"/></svg>',
)

export const ENTRIES_PER_PAGE = 100

/** One page of a directory's entries. */
export function entryTable(entries: readonly TreeEntry[], linkOf: (entry: TreeEntry) => Html): Html {
  if (entries.length === 0) return state('Nothing here', 'This directory is empty.')
  const row = (entry: TreeEntry): Content[] => {
    const {type, name, size} = entry
    const kind = type === 'symlink' ? tag('link') : type === 'executable' && tag('executable')
    return [
      html`<a href="${linkOf(entry)}"
          >${type === 'directory' ? FOLDER : FILE}${toText(name)}${type === 'directory' && '/'}</a
        >
        ${kind}`,
      type !== 'directory' && html`<span class="dim">${formatSize(size)}</span>`,
    ]
  }
  return table(['Name', ['Size', 'number']], entries.map(row))
}

/** The links between the pages of a directory, if it has several. */
export function entryPager(start: number, total: number, linkOf: (start: number) => Html): Content {
  const end = Math.min(total, start + ENTRIES_PER_PAGE)
  return (
    total > ENTRIES_PER_PAGE &&
    html`<span class="dim small">${start + 1} to ${end} of ${count(total, 'item')}</span>
      <span class="row"
        >${start > 0 && button('Previous', linkOf(Math.max(0, start - ENTRIES_PER_PAGE)))}
        ${end < total && button('Next', linkOf(end))}</span
      >`
  )
}

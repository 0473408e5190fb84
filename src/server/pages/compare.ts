// Compares two versions: their files, or the lines of one file.
import {structuredPatch} from 'diff'
import {labelOf} from '../../artifacts/names/version-ref.js'
import {type Change, changesBetween} from '../../artifacts/read/changes.js'
import {type Opened, openVersion} from '../../artifacts/read/listing.js'
import {hasCode} from '../../base/error.js'
import {formatSize} from '../../base/units.js'
import {type Node, type RawPath} from '../../format/objects/tree.js'
import {toText} from '../../platform/paths.js'
import {sourceOf} from '../../preview/chunks.js'
import {type Line, readLines} from '../../preview/lines.js'
import {type Content, href, html, type Html} from './html.js'
import type {Page} from './layout.js'
import {button, card, count, figure, input, state, table, tag} from './parts.js'
import {openShown, type Shown} from './shown.js'
import type {Visit} from './visit.js'

const CHANGES_PER_PAGE = 100
const GROWTHS_SHOWN = 5
/** Comparing lines takes the whole of both files, and time that grows with the square of the number of changes. */
const MAX_TEXT_BYTES = 2 * 1024 * 1024
const MAX_CHANGED_LINES = 1000

export async function comparePage(visit: Visit): Promise<Page> {
  const {query, repository} = visit
  const [fromRef, toRef, path] = [query.text('from'), query.text('to'), query.raw('path')]
  const page = (heading: Content, body: Content): Page => ({
    title: 'Compare',
    section: 'Versions',
    body: html`<h1>${heading}</h1>
      <form class="fields" action="./compare">
        ${input('From', 'from', fromRef, 'NAME@N, or pin/LABEL')}${input('To', 'to', toRef, 'NAME@N, or pin/LABEL')}<button>
          Compare
        </button>
      </form>
      ${body}`,
  })
  if (fromRef === undefined || toRef === undefined)
    return page('Compare', card('', state('Name two versions', 'For example `web/build@3` and `web/build@4`.')))

  const [from, to] = await Promise.all([openShown(repository, fromRef, ''), openShown(repository, toRef, '')])
  const link = ({ref, version}: Shown): Html => html`<a href="${href('artifact', {ref})}">${labelOf(version)}</a>`
  const heading = html`${link(from)} <span class="dim">→</span> ${link(to)}`
  const isOfFiles = from.node.type !== 'directory' && to.node.type !== 'directory'
  return page(heading, [
    path === undefined && totals(from, to),
    await (path !== undefined || isOfFiles ? linesCard(visit, from, to, path ?? '') : changeCards(visit, from, to)),
  ])
}

function difference(amount: number, format: (amount: number) => string): Html {
  return html`<span class="${amount > 0 ? 'grew' : amount < 0 ? 'shrank' : 'dim'}"
    >${amount > 0 ? '+' : amount < 0 ? '−' : '±'}${format(Math.abs(amount))}</span
  >`
}

function totals({version: {record: before}}: Opened, {version: {record: after}}: Opened): Html {
  return html`<div class="figures">
    ${figure('Size', difference(after.bytes - before.bytes, formatSize), `${formatSize(before.bytes)} → ${formatSize(after.bytes)}`)}
    ${figure('Files', difference(after.files - before.files, String), `${before.files.toLocaleString('en')} → ${after.files.toLocaleString('en')}`)}
  </div>`
}

const sizeOf = (node: Node | undefined): number => (node && node.type !== 'directory' ? node.size : 0)
const growthOf = ({before, after}: Change): number => sizeOf(after) - sizeOf(before)

async function changeCards({query}: Visit, from: Shown, to: Shown): Promise<Content> {
  const [refs, cursor] = [{from: from.ref, to: to.ref}, query.raw('cursor')]
  const changes: Change[] = []
  for await (const change of changesBetween(from, to, cursor)) if (changes.push(change) > CHANGES_PER_PAGE) break
  if (changes.length === 0)
    return card(
      '',
      state(
        'No file differs',
        'Times, and permissions other than the executable bit, are not compared here. `sfa diff` compares all permissions.',
      ),
    )
  const hasMore = changes.splice(CHANGES_PER_PAGE).length > 0

  const row = (change: Change): Content[] => {
    const {path, before, after} = change
    const name = toText(path || (after ? to : from).name) + ((after ?? before)!.type === 'directory' ? '/' : '')
    const address =
      before && after ? href('compare', {...refs, path}) : href('artifact', {ref: (after ? to : from).ref, path})
    const sizes = [before, after].map((node) => node && node.type !== 'directory' && formatSize(node.size))
    return [
      before && after ? tag('changed', 'warn') : after ? tag('added', 'good') : tag('removed', 'bad'),
      html`<a href="${address}">${name}</a>`,
      ...sizes,
      difference(growthOf(change), formatSize),
    ]
  }
  const list = (some: Change[]): Html =>
    table(
      [['Change', 'fit'], 'Path', ['Before', 'number wide'], ['After', 'number wide'], ['Growth', 'number']],
      some.map(row),
    )
  const isPaged = hasMore || cursor !== undefined
  const grown = changes
    .filter((each) => growthOf(each) > 0)
    .sort((a, b) => growthOf(b) - growthOf(a))
    .slice(0, GROWTHS_SHOWN)
  const where = isPaged ? ' on this page' : ''
  return [
    changes.length > 2 * GROWTHS_SHOWN && grown.length > 0 && card(`Grew most${where}`, list(grown)),
    card(count(changes.length, 'change') + where, list(changes), {
      footer: isPaged && [
        html`<span>${cursor !== undefined && button('First', href('compare', refs))}</span>`,
        hasMore && button('Next', href('compare', {...refs, cursor: changes.at(-1)!.path})),
      ],
    }),
  ]
}

async function linesCard(visit: Visit, from: Shown, to: Shown, path: RawPath): Promise<Html> {
  const open = ({version, objects}: Shown): Promise<Opened> => openVersion(visit.repository, version, path, objects)
  const before = await open(from).catch(unlessNotFound)
  const after = await (before ? open(to).catch(unlessNotFound) : open(to))
  const actions = [
    before && button('Before', href('artifact', {ref: from.ref, path})),
    after && button('After', href('artifact', {ref: to.ref, path})),
    path !== '' && button('All changes', href('compare', {from: from.ref, to: to.ref})),
  ]
  const body =
    before && after
      ? await changedLines(visit, [before, after])
      : state(after ? 'It was added' : 'It was removed', `Only ${labelOf((after ? to : from).version)} has it.`)
  return card(toText(path || to.name), body, {actions})
}

function unlessNotFound(error: unknown): undefined {
  if (!hasCode(error, 'not-found')) throw error
  return undefined
}

async function changedLines({repository, exchange}: Visit, files: [Opened, Opened]): Promise<Html> {
  const [{node: old}, {node: current}] = files
  const sizes = `It went from ${formatSize(old.size)} to ${formatSize(current.size)}.`
  const elsewhere = 'Open each side, or download both and compare them.'
  if (old.type !== current.type && (old.id === current.id || files.some(({node}) => node.type === 'directory')))
    return state('Its type has changed', `It was ${KINDS[old.type]}, and is ${KINDS[current.type]}.`)
  if (old.id === current.id) return state('It has not changed', 'Both versions have the same content here.')
  if (old.type === 'directory') return state('This is a directory', 'Its files are among all changes.')
  if (Math.max(old.size, current.size) > MAX_TEXT_BYTES) return state('Too large to compare here', sizes, elsewhere)
  const read = async ({objects, node}: Opened): Promise<Line[] | undefined> =>
    readLines(await sourceOf(objects, node, repository.traits.isTrusted, {signal: exchange.signal}), 0, node.size)
  const [before, after] = await Promise.all(files.map(read))
  if (!before || !after) return state('This file is not text', sizes, elsewhere)

  const textOf = (lines: Line[]): string => lines.map(({text}) => `${text}\n`).join('')
  const patch = structuredPatch('', '', textOf(before), textOf(after), '', '', {
    context: 3,
    maxEditLength: MAX_CHANGED_LINES,
  })
  if (!patch) return state(`More than ${MAX_CHANGED_LINES.toLocaleString('en')} lines differ`, sizes, elsewhere)
  if (patch.hunks.length === 0)
    return state(
      'No visible line differs',
      'The files differ in line endings, in control characters, or in a secret that is masked here.',
    )
  const rows = patch.hunks.flatMap(({oldStart, newStart, lines}, i) => {
    let [a, b] = [oldStart - 1, newStart - 1]
    const shown = lines.map((line) => {
      const sign = line[0]!
      return diffRow(sign, sign !== '+' && before[a++]?.number, sign !== '-' && after[b++]?.number, line.slice(1))
    })
    return [
      i > 0 &&
        html`<tr class="gap">
          <td colspan="4">⋯</td>
        </tr>`,
      shown,
    ]
  })
  return html`<table class="lines" aria-label="Changed lines">
    ${rows}
  </table>`
}

const KINDS = {file: 'a file', executable: 'an executable file', symlink: 'a symbolic link', directory: 'a directory'}

// prettier-ignore
const diffRow = (sign: string, before: Content, after: Content, text: string): Html =>
  html`<tr class="${sign === '+' ? 'added' : sign === '-' && 'removed'}"><td>${before}</td><td>${after}</td><td>${sign}</td><td><pre>${text}</pre></td></tr>`

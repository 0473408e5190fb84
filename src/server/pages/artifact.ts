// The page of one version, or of a path in it.
import {labelOf} from '../../artifacts/names/version-ref.js'
import {Directory} from '../../artifacts/read/directory.js'
import type {RawPath} from '../../format/objects/tree.js'
import {joinRaw, lastSegment, toText, withAncestors} from '../../platform/paths.js'
import {sendFile, sendTar} from '../http/send-file.js'
import {actionCards} from './artifact-actions.js'
import {factCards} from './artifact-facts.js'
import {fileCard} from './file.js'
import {type Content, href, html, type Html} from './html.js'
import {type Page, protect} from './layout.js'
import {button, card, ENTRIES_PER_PAGE, entryPager, entryTable} from './parts.js'
import {asShown, openAsShown, openShown, requireDeliverable, type Shown} from './shown.js'
import type {Visit} from './visit.js'

export async function download(visit: Visit): Promise<void> {
  const {exchange, repository} = visit
  const opened = await openAsShown(visit)
  await requireDeliverable(repository, opened)
  protect(exchange)
  await (opened.node.type === 'directory' ? sendTar : sendFile)(exchange, opened)
}

export async function artifactPage(visit: Visit): Promise<Page> {
  const {repository, query} = visit
  const shown = await openShown(repository, query.required('ref'), query.raw('path'))
  const {version, path, node} = shown
  const isDirectory = node.type === 'directory'
  const [content, actions, about] = await Promise.all([
    isDirectory ? directoryCard(visit, shown) : fileCard(visit, shown),
    actionCards(visit, shown),
    path === '' && factCards(visit, shown),
  ])
  const downloading = href('download', asShown(shown))
  const heading = html`<div class="row spread">
    <h1>${trail(shown)}</h1>
    ${node.type !== 'symlink' && button(isDirectory ? 'Download as tar' : 'Download', downloading, 'primary')}
  </div>`
  const body = isDirectory
    ? html`<div class="split">
        <div class="stack">${content}${actions}</div>
        <div class="stack">${about}</div>
      </div>`
    : html`${content}
        <div class="split">
          <div class="stack">${actions}</div>
          <div class="stack">${about}</div>
        </div>`
  return {
    title: path === '' ? labelOf(version) : `${toText(lastSegment(path))} · ${labelOf(version)}`,
    section: 'Versions',
    body: [heading, about ? body : [content, actions]],
  }
}

/** The version and the directories above a path, as links. */
function trail({version, path, ref}: Shown): Content {
  const step = (to: RawPath, text: string): Content =>
    to === path ? text : html`<a href="${href('artifact', {ref, path: to})}">${text}</a>`
  const below =
    path === ''
      ? []
      : withAncestors(path).map((each) => html`<span class="dim"> / </span>${step(each, toText(lastSegment(each)))}`)
  return [step('', labelOf(version)), below]
}

async function directoryCard({query}: Visit, shown: Shown): Promise<Html> {
  const {ref, path} = shown
  const start = query.count('start') ?? 0
  const directory = await Directory.read(shown.objects, shown.node)
  const [entries, total, index] = [directory.list(start, ENTRIES_PER_PAGE), directory.size, directory.indexPage]
  const linkTo = (name: RawPath): Html => href('artifact', {ref, path: joinRaw(path, name)})
  return card(
    'Files',
    entryTable(entries, ({name}) => linkTo(name)),
    {
      actions: index !== undefined && button('Open the report', linkTo(index)),
      footer: entryPager(start, total, (next) => href('artifact', {ref, path, start: next})),
    },
  )
}

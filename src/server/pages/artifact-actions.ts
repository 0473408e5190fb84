// What can be done with a version: pull it, compare it, share it and pin it.
import {unlessUnauthorized} from '../../artifacts/names/pin-refs.js'
import {readVersion} from '../../artifacts/names/read-versions.js'
import {labelOf} from '../../artifacts/names/version-ref.js'
import {lastSegment, reportPath} from '../../platform/paths.js'
import {type Content, href, html, type Html} from './html.js'
import {card, command, form, input, select} from './parts.js'
import {asShown, type Shown} from './shown.js'
import type {Visit} from './visit.js'

/** How many numbers are tried in looking for the version before. */
const LOOK_BACK = 10
const LIVES = {'1h': '1 hour', '1d': '1 day', '7d': '7 days', '30d': '30 days'}

export async function actionCards(visit: Visit, shown: Shown): Promise<Html> {
  const {viewer, repository} = visit
  const isWhole = shown.path === ''
  const sharing =
    repository.shares &&
    shown.node.type !== 'symlink' &&
    form(viewer, href('share', asShown(shown)), [
      select(
        `Share ${isWhole ? 'this version' : shown.node.type === 'directory' ? 'this directory' : 'this file alone'} with anyone, for`,
        'ttl',
        LIVES,
        '7d',
      ),
      html`<button>Make a link</button>`,
    ])
  const pinning =
    viewer.mayPin &&
    isWhole &&
    form(viewer, href('pin', asShown(shown)), [
      input('Pin it as', 'label', shown.version.record.name),
      html`<button>Pin</button
        ><label class="check"><input type="checkbox" name="move" />Move the pin if it points elsewhere</label>`,
    ])
  return card(
    'Use it',
    html`<div class="body">
      ${pulling(visit, shown)}${isWhole && (await comparing(visit, shown))}${sharing}${pinning}
    </div>`,
  )
}

function pulling({viewer}: Visit, {ref, version, path: raw}: Shown): Content {
  const {path, pathHex} = reportPath(raw)
  // No command line can name such a path.
  if (pathHex !== undefined || /\p{Cc}/u.test(path)) return undefined
  const source = (ref.startsWith('-') ? version.id : ref) + (path === '' ? '' : `:${path}`)
  const name = lastSegment(path) || (version.record.fileName ?? lastSegment(version.record.name))
  const destination = /^[\w.]/.test(name) ? name : `./${name}`
  return command(['sfa', 'pull', source, destination, ...viewer.flags])
}

async function comparing({repository}: Visit, {ref, version: {record, version}}: Shown): Promise<Html> {
  let before
  for (let number = version - 1; !before && number > 0 && number >= version - LOOK_BACK; number--)
    before = await unlessUnauthorized(readVersion(repository, record.name, number))
  return html`<form class="fields" action="./compare">
    ${input('Compare with', 'from', before && labelOf(before), 'NAME@N, or pin/LABEL')}
    <input type="hidden" name="to" value="${ref}" />
    <button>Compare</button>
  </form>`
}

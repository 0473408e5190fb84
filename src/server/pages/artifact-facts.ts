// What is known of a version: its record, its labels, its pins and who attests it.
import {EARLIER, labelOfEarlier} from '../../artifacts/names/earlier-targets.js'
import {readMoves, unlessUnauthorized} from '../../artifacts/names/pin-refs.js'
import type {AttestationInfo} from '../../artifacts/notes/attestations.js'
import {show, type ShowResult} from '../../artifacts/read/show.js'
import {formatSize} from '../../base/units.js'
import {toArray} from '../../platform/pipeline.js'
import {type Content, href, html, type Html} from './html.js'
import {card, count, exactly, facts, tag, versionLink, when} from './parts.js'
import {unpinForm} from './pins.js'
import type {Shown} from './shown.js'
import {labelTag, pinTag} from './versions.js'
import type {Visit} from './visit.js'

const MOVES_SHOWN = 3
const WITHHELD_SHOWN = 10
const DISTRUST: Record<string, string> = {revoked: 'revoked', 'out-of-scope': 'not trusted for this name'}

export async function factCards(visit: Visit, {ref}: Shown): Promise<Content> {
  const artifact = await show(visit.repository, ref)
  return [record(artifact), labels(artifact), await pins(visit, artifact), attestations(artifact.attestations)]
}

function record({
  id,
  name,
  digest,
  files,
  bytes,
  createdAt,
  expiresAt,
  pins,
  owner,
  worker,
  task,
  kind,
  withheld,
  state,
}: ShowResult): Html {
  const more = withheld && withheld.unlisted + Math.max(0, withheld.paths.length - WITHHELD_SHOWN)
  const list = facts([
    ['Content', `${count(files, 'file')}, ${formatSize(bytes)}`],
    ['Created', exactly(createdAt)],
    [
      'Expires',
      expiresAt
        ? html`${exactly(expiresAt)}, ${when(expiresAt)}. From then on only a pin, a task or a worker keeps it.`
        : pins.length > 0
          ? 'Not while it is pinned'
          : 'Only by a retention rule or a size bound',
    ],
    ['State', state === 'unpublished' && html`Not published yet, so gc keeps it. <code>sfa retry</code> tries again.`],
    ['Digest', html`<code>${digest}</code>`],
    ['Id', html`<code>${id}</code>`],
    ['Task', task && html`<a href="${href('task', {name: task})}">${task}</a>`],
    ['Owner', owner],
    ['Worker', worker],
    ['Kind', kind],
    [
      'Withheld',
      withheld && [...withheld.paths.slice(0, WITHHELD_SHOWN), ...(more ? [`${more} more`] : [])].join(', '),
    ],
  ])
  return card('About', html`<div class="body">${list}</div>`, {
    actions: html`<a class="small" href="${href('', {name})}">All versions</a>`,
  })
}

function labels({labels: all, addedLabels, attestations}: ShowResult): Content {
  if (Object.keys(all).length === 0) return undefined
  const isSigned = attestations.some(({trusted}) => trusted)
  const claimed = isSigned ? Object.keys(addedLabels) : Object.keys(all)
  const remark =
    claimed.length > 0 &&
    (isSigned ? `Added later, and not signed: ${claimed.join(', ')}.` : 'No trusted signature covers these.')
  const tags = Object.entries(all).map(([key, value]) => labelTag(key, value))
  return card(
    'Labels',
    html`<div class="body">
      <div>${tags}</div>
      ${remark && html`<p class="dim small">${remark}</p>`}
    </div>`,
  )
}

async function pins(visit: Visit, artifact: ShowResult): Promise<Html> {
  const {repository, viewer} = visit
  const earlier = (await toArray(repository.listRefs(`${EARLIER}${artifact.id}@`))).map(({key}) => labelOfEarlier(key))
  const history = async (label: string): Promise<Html> => {
    const moves = ((await unlessUnauthorized(readMoves(repository, label))) ?? []).slice(-MOVES_SHOWN).reverse()
    const lines = moves.map(
      ({target, at}) => html`<div class="small">${target ? versionLink(target) : 'removed'} ${at && when(at)}</div>`,
    )
    const action = artifact.pins.includes(label)
      ? viewer.isAdmin && unpinForm(viewer, label, artifact.id)
      : tag('has moved on')
    return html`<div>
      <div class="row spread"><span>${pinTag(label)}</span>${action}</div>
      ${lines}
    </div>`
  }
  const all = await Promise.all([...new Set([...artifact.pins, ...earlier])].map(history))
  return card(
    'Pins',
    html`<div class="body">
      ${all.length > 0 ? all : html`<p class="dim small">None${!viewer.isAdmin && ' that your token may read'}. A pin keeps a version from expiring.</p>`}
    </div>`,
  )
}

function attestations(all: readonly AttestationInfo[]): Html {
  const one = ({signer, principal, trusted, reason, commit, dirty, phase, signedAt}: AttestationInfo): Html =>
    signer === null
      ? html`<div>${tag('not valid', 'bad')} An attestation is not valid for this version (${reason}).</div>`
      : facts([
          [
            'Key',
            html`${trusted ? tag('trusted', 'good') : tag(DISTRUST[reason!] ?? 'not trusted here', 'warn')}
              ${principal}<br /><code>${signer}</code>`,
          ],
          [
            'Source',
            commit === null
              ? dirty
                ? 'A checkout with uncommitted edits'
                : 'No known commit'
              : html`<code>${commit}</code>`,
          ],
          ['Phase', phase],
          ['Signed', signedAt && exactly(signedAt)],
        ])
  const nobody = html`<p class="dim small">
    Nobody. Its name and labels are only what the pusher says. <code>sfa push --sign</code> attests a build.
  </p>`
  return card('Attested by', html`<div class="body">${all.length > 0 ? all.map(one) : nobody}</div>`)
}

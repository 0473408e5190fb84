// The list of tasks, and the page of one.
import {TASKS} from '../../artifacts/names/holds.js'
import {hasCode, type SfaError} from '../../base/error.js'
import {mapAhead, toArray} from '../../platform/pipeline.js'
import {Verifier} from '../../signing/verifier.js'
import {
  type PhaseOverview,
  readTaskHead,
  readTaskOverview,
  type Signature,
  type TaskOverview,
} from '../../tasks/structured/overview.js'
import type {WorkView} from '../../tasks/structured/view.js'
import {type Content, href, html, type Html} from './html.js'
import type {Page} from './layout.js'
import {button, card, command, exactly, facts, input, notice, state, table, tag, when} from './parts.js'
import type {Visit} from './visit.js'

const PER_PAGE = 20
const READS_AHEAD = 8
const RECEIPTS_SHOWN = 100
const TONES: Record<string, 'good' | 'bad' | 'warn' | undefined> = {
  ...{passed: 'good', accepted: 'good', succeeded: 'good', finished: 'good', done: 'good'},
  ...{
    failed: 'bad',
    blocked: 'bad',
    unknown: 'bad',
    outdated: 'warn',
    unfinished: 'warn',
    paused: 'warn',
    expired: 'warn',
  },
}

const stateTag = (name: string, remark = ''): Html => tag(name + remark, TONES[name])

const signed = ({signer, distrust}: Signature): Html =>
  html`<code title="${signer}">${signer.slice(0, 19)}</code>
    ${distrust ? tag(distrust, 'warn') : tag('trusted', 'good')}`

export async function tasksPage({repository, query}: Visit): Promise<Page> {
  const [prefix = '', after] = [query.text('name'), query.text('after')]
  const names: string[] = []
  for await (const {key} of repository.listRefs(TASKS + prefix, after && TASKS + after))
    if (names.push(key.slice(TASKS.length)) > PER_PAGE) break
  const hasMore = names.splice(PER_PAGE).length > 0
  const verifier = await Verifier.load()
  const row = async (name: string): Promise<Content[]> => {
    const link = html`<a href="${href('task', {name})}">${name}</a>`
    try {
      const {state, blocker, next, createdAt, distrust} = await readTaskHead(repository, name, verifier)
      return [[link, ' ', distrust && tag(`signer ${distrust}`)], stateTag(state), blocker ?? next, when(createdAt)]
    } catch (error) {
      if (
        !hasCode(
          error,
          'corrupt',
          'bad-signature',
          'untrusted',
          'unsupported-format',
          'not-found',
          'limit-exceeded',
          'usage',
        )
      )
        throw error
      return [link, tag('unreadable', 'bad'), (error as SfaError).message, '']
    }
  }
  const rows = await toArray(mapAhead(names, READS_AHEAD, row))
  const list =
    rows.length > 0
      ? table(['Task', ['State', 'fit'], ['Blocker or next step', 'wide'], ['Updated', 'number']], rows)
      : prefix === ''
        ? state(
            'No tasks',
            'A task records the phases of a job. Start one with `sfa run --task NAME --phase PHASE`. A token sees it if it may read `task/NAME`.',
          )
        : state('No task matches', 'Give the start of its name.', button('Clear the search', href('tasks')))
  const body = html`<h1>Tasks</h1>
    <form class="fields" role="search" action="./tasks">
      ${input('Name starts with', 'name', prefix)}<button class="primary">Find</button>
    </form>
    ${card('', list, {footer: hasMore && button('Next', href('tasks', {name: prefix, after: names.at(-1)}))})}`
  return {title: 'Tasks', section: 'Tasks', body}
}

export async function taskPage({repository, query, viewer}: Visit): Promise<Page> {
  const task = await readTaskOverview(repository, query.required('name'), await Verifier.load(), query.text('log'))
  const {task: name, blocker, retryOn, retriesLeft, next, distrust, work, printed} = task
  const conditions = [retryOn && `It waits for ${retryOn}.`, retriesLeft !== null && `Attempts left: ${retriesLeft}.`]
    .filter(Boolean)
    .join(' ')
  const output =
    printed &&
    card(
      html`<span id="log">What ${printed.by} printed</span>`,
      printed.text
        ? html`<div class="log" tabindex="0"><pre>${printed.text}</pre></div>`
        : state(
            printed.text === '' ? 'It printed nothing' : 'Nothing was kept',
            'A log is kept when `sfa run` runs a phase without `--no-log`.',
          ),
    )
  const resuming = command([
    'sfa',
    ...(work ? ['task', 'show'] : ['checkpoint', 'resume']),
    ...viewer.flags,
    ...(name.startsWith('-') ? ['--'] : []),
    name,
  ])
  const body = html`<div class="row">
      <h1>${name}</h1>
      ${stateTag(task.state)}
    </div>
    ${blocker && notice(html`<strong>Blocked:</strong> ${blocker} <span class="small">${conditions}</span>`, 'bad')}
    ${next && notice(html`<strong>Next:</strong> ${next}`)}
    <div class="split">
      <div class="stack">${work ? workCards(name, work) : phaseCard(task)}${output}</div>
      <div class="stack">
        ${card(
          'About',
          html`<div class="body">
            ${about(task)}
            ${distrust && html`<p class="dim small">The signature is valid, but the key is ${distrust} on the machine that shows this page. So all of this is only what its holder says. <code>sfa trust add</code> there changes that.</p>`}
            ${resuming}
          </div>`,
        )}
        ${card(
          'Latest checkpoints',
          table(
            [['No.', 'fit'], 'Signed by', ['When', 'number']],
            task.checkpoints.map((each) => [each.revision, signed(each), when(each.createdAt)]),
          ),
        )}
      </div>
    </div>`
  return {title: name, section: 'Tasks', body}
}

function about({revision, createdAt, signer, owner, source, savedWork, acceptance, work}: TaskOverview): Html {
  return facts([
    ['Purpose', work?.contract.purpose],
    ['Target', work?.contract.target],
    ['Revision', `${revision}, of ${exactly(createdAt)}`],
    ['Signed by', html`<code>${signer}</code>`],
    ['Owner', owner],
    ['Claim', work?.claim && `${work.claim.owner}, ${work.claim.state}`],
    ['Source', source?.commit && html`<code>${source.commit}</code>${source.digest && ', with uncommitted edits'}`],
    ['Saved work', savedWork && `On ${savedWork.branch ?? 'no branch'}`],
    ['Done when', (work?.contract.acceptance ?? acceptance).join('; ')],
  ])
}

const logLink = (name: string, log: string): Html => html`<a href="${href('task', {name, log})}#log">Log</a> `

function phaseCard({task, phases}: TaskOverview): Html {
  const row = ({name, state, exitCode, endedAt, signature, artifact, hasResult}: PhaseOverview): Content[] => [
    name,
    stateTag(state, exitCode ? `, exit ${exitCode}` : ''),
    signature ? signed(signature) : hasResult && html`<span class="dim small">In an older checkpoint</span>`,
    endedAt && when(endedAt),
    [hasResult && logLink(task, name), artifact && html`<a href="${href('artifact', {ref: artifact})}">Files</a>`],
  ]
  const columns: Parameters<typeof table>[0] = [
    'Phase',
    ['Result', 'fit'],
    ['Signed by', 'wide'],
    ['Ended', 'number wide'],
    ['', 'number'],
  ]
  return card(
    'Phases',
    phases.length > 0
      ? table(columns, phases.map(row))
      : state('No phase has run', '`sfa run --task NAME --phase PHASE` records one.'),
  )
}

function workCards(task: string, {stages, receipts}: WorkView): Content {
  const stageRows = stages.map(({id, state, checks}) => [id, stateTag(state), checks.join('; ')])
  const receiptRows = receipts
    .slice(-RECEIPTS_SHOWN)
    .map(({id, stage, state, exitCode, command, stdout, stderr}) => [
      html`${id} <span class="dim small">in ${stage}</span>`,
      stateTag(state, exitCode ? `, exit ${exitCode}` : ''),
      html`<code>${command.join(' ')}</code>`,
      (stdout ?? stderr) && logLink(task, id),
    ])
  const title = receipts.length > RECEIPTS_SHOWN ? `The last ${RECEIPTS_SHOWN} operations` : 'Operations'
  return [
    card('Stages', table(['Stage', ['State', 'fit'], ['Checks', 'wide']], stageRows)),
    receipts.length > 0 &&
      card(title, table(['Operation', ['Result', 'fit'], ['Command', 'wide'], ['', 'number']], receiptRows)),
  ]
}

// The phrases and lines that several commands print.
import {isForTasks} from '../../artifacts/retention/rules.js'
import {formatDuration, formatSize} from '../../base/units.js'
import type {Withheld} from '../../format/objects/withheld-list.js'
import type {
  AttestationInfo,
  BundleSummary,
  CheckpointInfo,
  CopyResult,
  PushResult,
  RetentionRule,
  TrustedKey,
  VerifyResult,
} from '../../index.js'
import {fieldTable, table} from './table.js'

/** How many paths a command's warnings name. */
export const PATHS_SHOWN = 20

export const count = (number: number, noun: string): string =>
  `${String(number).replace(/\B(?=(\d{3})+$)/g, ',')} ${noun}${number === 1 ? '' : 's'}`

export const versionLabel = ({name, version}: {name: string; version: number}): string => `${name}@${version}`

/** The start of an id, in a form that is usable as a REF. */
export const shortId = (id: string): string => `sha256:${id.slice(0, 12)}`

export const amount = ({files, bytes}: {files: number; bytes: number}): string =>
  `${count(files, 'file')}, ${formatSize(bytes)}`

export const shortTime = (iso: string): string => `${iso.slice(0, 10)} ${iso.slice(11, 16)}Z`

/** Each withheld path, up to `most`, and then how many more there are. */
export function withheldNames({paths, unlisted}: Withheld = {paths: [], unlisted: 0}, most = Infinity): string[] {
  const more = unlisted + Math.max(0, paths.length - most)
  return [...paths.slice(0, most), ...(more > 0 ? [count(more, 'more path')] : [])]
}

/** The warnings that name what a restored artifact lacks. */
export const withheldNotes = (withheld: Withheld | undefined): string[] =>
  withheldNames(withheld, PATHS_SHOWN).map((name) => `warning: not restored, because the push withheld it: ${name}`)

const SKIP_REASONS: Record<PushResult['skipped'][number]['reason'], string> = {
  withheld: 'it may hold credentials; --all stores it',
  private: "it is sfa's store or keys",
  socket: 'it is a socket',
  fifo: 'it is a FIFO',
  device: 'it is a device',
}

/** The warnings that name what a push has left out. */
export function skippedNotes(skipped: PushResult['skipped']): string[] {
  const notes = skipped
    .slice(0, PATHS_SHOWN)
    .map(({path, reason}) => `warning: skipped ${path}: ${SKIP_REASONS[reason]}`)
  const more = skipped.length - notes.length
  return more > 0 ? [...notes, `warning: skipped ${more} more; --json lists them`] : notes
}

export function ruleText(rule: RetentionRule): string {
  const {keepLast, keepFor, acrossNames} = rule
  if (isForTasks(rule)) return `keep tasks for ${formatDuration(keepFor!)} after they end`
  const last = keepLast === null ? [] : [`the last ${keepLast}${acrossNames ? ' across names' : ''}`]
  const young = keepFor === null ? [] : [`those younger than ${formatDuration(keepFor)}`]
  return `keep ${[...last, ...young].join(' and ')}`
}

/** The note that says what a moved pin pointed at, if one was moved. */
export const previousNotes = ({previous}: Pick<CopyResult, 'previous'>): string[] =>
  previous ? [`The pin was at ${versionLabel(previous)} (${shortId(previous.id)})`] : []

/** What a key is trusted for. */
export function trustText({tasks, names}: TrustedKey): string {
  if (tasks === null && names === null) return 'all tasks and names'
  const limits = Object.entries({tasks, names}).filter(([, globs]) => globs?.length !== 0)
  return (
    limits.map(([what, globs]) => (globs ? `the ${what} ${globs.join(', ')}` : `all ${what}`)).join(' and ') ||
    'nothing'
  )
}

/** Who signed, and for which commit. */
export function attestationText({signer, principal, commit, dirty}: AttestationInfo): string {
  const source = commit === null ? (dirty ? 'a dirty checkout' : 'no known commit') : `commit ${commit}`
  return `${principal === null ? signer! : `${principal} (${signer!})`}, from ${source}`
}

/** The line that says who signed, if a signature was checked. */
export const signedLines = ({attestation}: {attestation?: AttestationInfo}): string[] =>
  attestation ? [`Signed by ${attestationText(attestation)}`] : []

export function copyLines(verb: string, result: CopyResult, destination: string): string[] {
  const {uploadedBytes, downloadedBytes} = result
  const traffic = Object.entries({downloaded: downloadedBytes, uploaded: uploadedBytes})
  const moved = traffic.flatMap(([way, bytes]) => (bytes === undefined ? [] : `, ${formatSize(bytes)} ${way}`))
  const summary = `${verb} ${versionLabel(result)} to ${destination}: ${amount(result)}${moved.join('')}`
  return [summary, ...signedLines(result), ...previousNotes(result)]
}

export function damageLines({faults, damaged}: Pick<VerifyResult, 'faults' | 'damaged'>): string[] {
  return [
    ...faults.map(({file, message}) => `damaged ${file}: ${message}`),
    ...damaged.flatMap((artifact) => [
      `damaged ${versionLabel(artifact)}: ${artifact.message}`,
      ...artifact.files.map((path) => `damaged ${versionLabel(artifact)}:${path}`),
    ]),
  ]
}

export function damageSummary({checked, damaged, faults}: VerifyResult): string {
  const artifacts = damaged.length > 0 ? [`${damaged.length} of ${count(checked, 'artifact')}`] : []
  return [...artifacts, ...(faults.length > 0 ? [count(faults.length, 'store file')] : [])].join(' and ')
}

export function bundleLines({artifacts, requires}: BundleSummary): string[] {
  return table([
    ...artifacts.map((each) => ['holds', shortId(each.id), versionLabel(each)]),
    ...requires.map((id) => ['requires', shortId(id), '']),
  ])
}

/** Says where the saved work is, and what it carries besides files. */
export function savedWorkText({savedWork}: Pick<CheckpointInfo, 'savedWork'>): string | null {
  if (!savedWork) return null
  const {commit, branch, commits, staged} = savedWork
  const carried = [
    ...(commits > 0 ? [count(commits, 'commit')] : []),
    ...(staged > 0 ? [count(staged, 'staged change')] : []),
  ]
  const where = `${branch === null ? '' : `on ${branch} `}at ${commit?.slice(0, 12) ?? 'no commit'}`
  return carried.length > 0 ? `${where}, with ${carried.join(' and ')}` : where
}

export function checkpointLines(info: CheckpointInfo): string[] {
  const {source, failure, blocker, retriesLeft, retryOn} = info
  const known = source?.digest ? ` with uncommitted edits${info.worktree ? ', saved' : ''}` : ''
  const edits = source?.digest === 'unknown' ? ', unknown' : known
  return fieldTable([
    ['task', `${info.task}, revision ${info.revision}${info.closed ? ', closed' : ''}`],
    ['id', info.id],
    ['signer', info.signer],
    ['owner', info.owner],
    ['source', source && `${source.commit ?? 'no commit'}${edits}`],
    ['saved', savedWorkText(info)],
    ['inputs', info.inputs.join(', ')],
    ['done', info.completedPhases.join(', ')],
    ['state', [...new Set(info.states.map(({phase}) => phase))].join(', ')],
    ['artifact', info.lastArtifact],
    ['accept', ...info.acceptance],
    ['failure', failure && `${failure.phase} exited ${failure.exitCode} (${failure.fingerprint})`],
    ['blocker', blocker],
    ['retries', retriesLeft === null ? null : `${retriesLeft} left`],
    ['retry on', retryOn],
    ['next', info.next],
  ])
}

export const taskLines = (verb: string, {tasks}: {tasks: CheckpointInfo[]}): string[] =>
  tasks.map(({task, revision, signer}) => `${verb} the task ${task} at revision ${revision}, signed by ${signer}`)

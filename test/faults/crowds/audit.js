import {readdirSync, rmSync, statSync} from 'node:fs'
import {join} from 'node:path'
import {gc, list, listPins, pull, remove, unpin, verify} from 'sfa'
import * as assert from 'uvu/assert'
import {FileLock} from '#src/platform/lock.js'
import {label} from '../../support/artifacts.js'
import {snapshot} from '../../support/disk.js'
import {tally} from '../../support/suite.js'

/** A command that was cut off, or whose server was, may have taken effect without saying so. */
const mayHaveActed = ({outcome, sawOutage}) => outcome === 'ok' || outcome === 'killed' || Boolean(sawOutage)

const describe = ({number, args = [], outcome, result, stderr = ''}) =>
  `Command ${number}, sfa ${args.join(' ')}, ended as ${outcome}: ${result?.error?.message ?? ''} ${stderr}`

function history(log) {
  const about = (pushed, kind) => log.filter((entry) => entry.kind === kind && entry.target === pushed)
  return {
    about,
    acknowledged: (kind) => log.filter((entry) => entry.kind === kind && entry.outcome === 'ok'),
    mayBeGone: (pushed, except) =>
      pushed.expires ||
      about(pushed, 'rm').some((entry) => (entry !== except || entry.sawOutage) && mayHaveActed(entry)),
  }
}

/** Whether what the others did accounts for the way a command ended. */
function isExplained(entry, log) {
  const {about, mayBeGone} = history(log)
  const {kind, outcome, target, args} = entry
  const isRival = (other) => other.label === entry.label && other.target !== target && mayHaveActed(other)
  switch (outcome) {
    case 'ok':
    case 'killed':
      return true
    case 'not-found':
      return target !== undefined && mayBeGone(target, entry)
    case 'pinned':
      return kind === 'rm' && about(target, 'pin').some(mayHaveActed)
    case 'conflict':
      return kind === 'pin' ? log.some(isRival) : args.includes('--compact')
    case 'unavailable':
      return Boolean(entry.sawOutage)
    default:
      return false
  }
}

/**
 * Holds a repository against the log of a crowd that has finished. Without `atomic`, refs change one at a time, so a
 * version may be removed just as it is pinned, and then lives on as the pin alone.
 */
export async function audit(w, {log, builds}, repository, {atomic}) {
  const {about, acknowledged, mayBeGone} = history(log)
  const assertRestores = async (ref, pushed) => {
    await pull(repository, ref, w.path('audited'))
    assert.equal(snapshot(w.path('audited')), builds.expected(pushed.build), `${ref} is not what was pushed`)
    rmSync(w.path('audited'), {recursive: true})
  }

  assert.equal(log.filter((entry) => !isExplained(entry, log)).map(describe), [])
  for (const entry of acknowledged('pull'))
    assert.equal(snapshot(entry.destination), builds.expected(entry.target.build), describe(entry))

  const given = acknowledged('push').map(({result}) => label(result))
  const twice = given.filter((version, i) => given.indexOf(version) !== i)
  assert.equal(twice, [], 'A version number was given twice')

  await gc(repository)
  const {artifacts} = await list(repository, {limit: log.length})
  for (const artifact of artifacts) {
    const pushed = log[artifact.labels.entry]
    const stated = pushed.outcome === 'ok' ? pushed.result : artifact
    assert.ok(mayHaveActed(pushed), `${label(artifact)} exists. ${describe(pushed)}`)
    assert.equal([label(artifact), artifact.id], [label(stated), stated.id], describe(pushed))
    assert.is(given.includes(label(artifact)), pushed.outcome === 'ok', `${label(artifact)} was given twice`)
    await assertRestores(label(artifact), pushed)
  }
  for (const pushed of acknowledged('push')) {
    const [removed, pinned] = ['rm', 'pin'].map((kind) => about(pushed, kind).some(({outcome}) => outcome === 'ok'))
    const exists = artifacts.some(({id}) => id === pushed.result.id)
    if (removed) assert.not(exists, `${label(pushed.result)} was removed, and is back`)
    if (!mayBeGone(pushed) || (pinned && atomic)) assert.ok(exists, `${label(pushed.result)} is lost`)
  }

  const {pins} = await listPins(repository)
  for (const entry of acknowledged('pin'))
    assert.is(pins.find((pin) => pin.label === entry.label)?.id, entry.target.result.id, describe(entry))
  for (const pin of pins) {
    const asked = log.find(
      (entry) => entry.label === pin.label && entry.target.result.id === pin.id && mayHaveActed(entry),
    )
    assert.ok(asked, `Nobody pinned ${label(pin)} as ${pin.label}`)
    await assertRestores(`pin/${pin.label}`, asked.target)
  }

  const {damaged, faults} = await verify(repository)
  assert.equal([damaged, faults], [[], []])
  for (const kind of ['push', 'pull', 'pin', 'rm', 'gc'])
    assert.ok(
      acknowledged(kind).some(({args}) => args),
      `No ${kind} succeeded, so the crowd proved little`,
    )
}

export function report({log}, where) {
  const commands = log.filter(({args}) => args)
  tally(`commands ${where}`, commands.length)
  tally(`of them in PID namespaces of their own`, commands.filter(({contained}) => contained).length)
  for (const {outcome} of commands) if (outcome !== 'ok') tally(`of them ended as ${outcome}`)
}

/** Removes everything and collects, after which whatever is left is debris. */
export async function empty(repository) {
  for (const pin of (await listPins(repository)).pins) await unpin(repository, pin.label)
  const {artifacts} = await list(repository, {limit: 100_000})
  for (const name of new Set(artifacts.map(({name}) => name))) await remove(repository, name, {allVersions: true})
  await gc(repository)
}

const FIXTURES =
  /^(format|journal|reserve|examined|lock|gc\.lock|index\/(data\.mdb|lock\.mdb|witness)|packs\/\.(store|witness))$/

/** The files in a store that an empty one does not have, and any run's scratch. */
export const debrisIn = (store) =>
  readdirSync(store, {recursive: true})
    // The test itself has the index open.
    .filter((path) => !(path.endsWith('.open') && FileLock.isHeld(join(store, path))))
    .filter((path) => path.includes('.scratch/') || (statSync(join(store, path)).isFile() && !FIXTURES.test(path)))

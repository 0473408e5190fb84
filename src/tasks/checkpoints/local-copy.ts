// Keeps a task that began in the store in step with the remote where it is continued.
import {readFileSync} from 'node:fs'
import {artifactsHeldBy} from '../../artifacts/names/holds.js'
import {readById} from '../../artifacts/names/read-versions.js'
import {wasRemoved} from '../../artifacts/names/removed-tasks.js'
import {copyVersion} from '../../artifacts/transfer/copy.js'
import {hasCode, toSfaError} from '../../base/error.js'
import type {Control} from '../../platform/control.js'
import {ifPresent} from '../../platform/disk.js'
import {changeConfig} from '../../platform/settings/config.js'
import {configPath} from '../../platform/settings/directories.js'
import type {Repository} from '../../repository/repository.js'
import {Verifier} from '../../signing/verifier.js'
import {startOf, stateOf, taskIdOf} from './chain.js'
import {chainSince, compareTasks} from './history.js'
import {hashOf} from './identity.js'
import {ownSigner} from './signer.js'
import {artifactOf, commitTask, openTask, readTask, type Task} from './task.js'

export type ContinuedTask = Task & {hasLocalCopy?: boolean}

/** Opens a task at `home` in order to add to it. A remote first gets the checkpoints that only the store has. */
export async function continueTask(
  store: Repository,
  home: Repository,
  name: string,
  verifier: Verifier,
  options: Control,
): Promise<ContinuedTask> {
  const task = await openTask(home, name, verifier)
  if (home === store) {
    const remote = task.ref ? undefined : lastRemoteOf(name)
    if (remote !== undefined)
      options.onWarning?.(
        `This starts a local task ${name}, apart from the one in ${remote}. To go on with that, pass --remote.`,
      )
    return task
  }
  const local = await readTask(store, name, undefined)
  const {closed, work} = stateOf(local.chain)
  if (closed) return task
  const relation = await compareTasks(local, task)
  if (relation === 'same' || relation === 'behind') return {...task, hasLocalCopy: local.ref !== undefined}
  // Copying would bring back a task that has ended there, in a state from before its end.
  const hasEnded = !task.ref && (await wasRemoved(home, name, taskIdOf(local.chain)))
  if (relation === 'forked' || hasEnded || work || !isTrusted(local, verifier)) {
    options.onWarning?.(
      `${store.location} has another task named ${name}, which is left out of the one in ${home.location}. ` +
        `\`sfa checkpoint resume ${name} --local\` gives its work, and \`sfa checkpoint close ${name} --local\` ends it.`,
    )
    return task
  }
  await ownSigner(home, verifier)
  await copyTask(store, local, home, task, options)
  return {...(await openTask(home, name, verifier)), hasLocalCopy: true}
}

const remoteFile = (task: string): string => `tasks/remote-${hashOf(task)}`

/** The remote at which this machine last added to a task of that name. */
const lastRemoteOf = (task: string): string | undefined =>
  ifPresent(() => readFileSync(configPath(remoteFile(task)), 'utf8'))

function isTrusted({chain}: Task, verifier: Verifier): boolean {
  try {
    return Boolean(verifier.verify(chain.at(-1)!.envelope))
  } catch (error) {
    if (hasCode(error, 'untrusted')) return false
    throw error
  }
}

/** Brings the store's copy of a task, if it has one, up to the remote's, so that a later local save does not fork it. */
export async function updateLocalCopy(
  store: Repository,
  home: Repository,
  {name, hasLocalCopy}: ContinuedTask,
  options: Control,
): Promise<void> {
  // It serves only a warning, so a machine that cannot note it loses nothing.
  if (home !== store && lastRemoteOf(name) !== home.location)
    await changeConfig(remoteFile(name), () => home.location).catch(() => undefined)
  if (!hasLocalCopy) return
  try {
    const local = await readTask(store, name, undefined)
    const task = await readTask(home, name, await Verifier.load())
    if ((await compareTasks(task, local)) === 'ahead') await copyTask(home, task, store, local, options)
  } catch (error) {
    options.onWarning?.(`The copy of ${name} in ${store.location} stays behind: ${toSfaError(error).message}`)
  }
}

/** Moves `behind` forward to `ahead`, which another repository has, with the artifacts that it holds. */
async function copyTask(from: Repository, ahead: Task, to: Repository, behind: Task, control: Control): Promise<void> {
  const {signal, onProgress} = control
  for (const id of artifactsHeldBy(ahead.ref!)) {
    if (await readById(to, id)) continue
    const how = {signal, onProgress, placement: 'arrival', verify: to.traits.isShared ? 'full' : undefined} as const
    // Saved state is of use only while the task holds it.
    const ttl = stateOf(ahead.chain).states?.some(({artifact}) => artifact === id) ? 0 : undefined
    await copyVersion(from, (await artifactOf(from, ahead, id))!, to, how, {ttl})
  }
  await commitTask(to, behind, await chainSince(ahead, startOf(behind.chain)), control, {
    from: await from.objects([ahead.ref!]),
    required: artifactsHeldBy(ahead.ref!),
  })
}

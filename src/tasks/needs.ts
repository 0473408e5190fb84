import {resolve} from 'node:path'
import {openVersion} from '../artifacts/listing.js'
import {pullOpened} from '../artifacts/pull.js'
import type {Phase, SourceIdentity} from '../format/checkpoint.js'
import {hasCode, SfaError} from '../format/error.js'
import type {Control} from '../repository/control.js'
import type {Repository} from '../repository/repository.js'
import type {Site} from '../source/site.js'
import {stateOf} from './chain.js'
import {forCommit} from './phases.js'
import {artifactOf, type Task} from './task.js'

/** What a phase produced: the digest of its outputs, or for one without any, what stands for its having run. */
export async function resultOf(home: Repository, task: Task, phase: Phase): Promise<string> {
  const version = phase.artifact === undefined ? undefined : await artifactOf(home, task, phase.artifact)
  return version?.record.root.id ?? phase.artifact ?? phase.key ?? 'done'
}

/** The results of the needed phases. Those in `waiting` have run here, and have yet to be published. */
export async function neededResults(
  home: Repository,
  task: Task,
  source: SourceIdentity,
  needs: readonly string[],
  waiting: ReadonlyArray<{phase: Phase; digest: string}>,
): Promise<string[]> {
  const {phases} = forCommit(stateOf(task.chain), source)
  const find = async (name: string): Promise<string> => {
    const [local, recorded] = [
      waiting.findLast(({phase}) => phase.name === name),
      phases.find((phase) => phase.name === name),
    ]
    if (local) return local.digest
    if (recorded) return resultOf(home, task, recorded)
    throw new SfaError('blocked', `The needed phase ${name} of ${task.name} is not complete for this commit`)
  }
  return Promise.all(needs.map(find))
}

/** The first of the needed phases whose outputs differ on disk. Outputs are no part of the source, so nothing else would notice. */
export async function firstAltered(
  home: Repository,
  task: Task,
  site: Site,
  needs: readonly string[],
  {signal}: Control,
): Promise<string | undefined> {
  for (const {name, artifact, cwd = ''} of stateOf(task.chain).phases) {
    const version = artifact !== undefined && needs.includes(name) && (await artifactOf(home, task, artifact))
    try {
      if (version)
        await pullOpened(home, await openVersion(home, version), `${resolve(site.root, cwd)}/`, {signal, dryRun: true})
    } catch (error) {
      if (!hasCode(error, 'destination-exists')) throw error
      return name
    }
  }
  return undefined
}

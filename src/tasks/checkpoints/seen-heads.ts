import {readFileSync} from 'node:fs'
import * as v from 'valibot'
import {wasRemoved} from '../../artifacts/names/removed-tasks.js'
import {SfaError, toSfaError} from '../../base/error.js'
import {checked, countSchema, idSchema, parseJson} from '../../format/json.js'
import type {Control} from '../../platform/control.js'
import {ifPresent} from '../../platform/disk.js'
import {changeConfig} from '../../platform/settings/config.js'
import {configPath} from '../../platform/settings/directories.js'
import type {Repository} from '../../repository/repository.js'
import {type Chain, forked, headOf, revisionOf, stateOf, taskIdOf} from './chain.js'
import {compare, type RecentChain} from './history.js'
import {hashOf} from './identity.js'

/** How many outputs of earlier runs are remembered. Each goes into the next checkpoint, whose size is limited. */
const MAX_OUTPUTS = 200

const seenSchema = v.object({
  head: v.optional(v.object({id: idSchema, revision: countSchema})),
  /** Of the task that `head` belongs to. Earlier releases did not note it. */
  taskId: v.optional(v.string()),
  /** Outputs that a run declared here and no checkpoint has named yet. If it is killed, they are on disk all the same. */
  outputs: v.array(v.string()),
})

type Seen = v.InferOutput<typeof seenSchema>

/** What this machine has seen of one task in one repository. It is kept apart from the repository, which may be rolled back. */
export class SeenHeads {
  readonly #repository: Repository
  readonly #task: string

  constructor(repository: Repository, task: string) {
    this.#repository = repository
    this.#task = task
  }

  get outputs(): string[] {
    return this.#read().outputs
  }

  /** Makes a check for a rollback or a fork. Call it before reading the task, or a concurrent save would look like one. */
  rollbackCheck(): (task: RecentChain) => Promise<void> {
    const {head, taskId} = this.#read()
    const {location} = this.#repository
    const hint = `If that is intended, delete ${configPath(this.#file)}.`
    return async (task) => {
      const revision = revisionOf(task.chain)
      const relation = head && (await compare(task, head))
      if ((relation !== 'forked' && relation !== 'behind') || (await this.#wasRemoved(taskId, task.chain))) return
      if (relation === 'forked') throw forked(this.#task, location, hint)
      const state =
        revision === 0 ? `has vanished from ${location}` : `was rolled back to revision ${revision} in ${location}`
      throw new SfaError('stale', `The task ${this.#task} ${state}; this machine has seen revision ${head!.revision}`, {
        details: {reason: revision === 0 ? 'vanished' : 'rolled-back', seen: head},
        hint,
      })
    }
  }

  /** Remembers the head. A failure is only a warning, since the machine is then no worse off than a fresh one. */
  async note(chain: Chain, {onWarning}: Control, outputs: readonly string[] = []): Promise<void> {
    const named = new Set(stateOf(chain).outputs)
    const updated = (removed?: string): Seen => {
      const known = this.#read()
      const seen = known.head?.id === removed ? 0 : (known.head?.revision ?? 0)
      const {head, taskId} = revisionOf(chain) > seen ? {head: headOf(chain), taskId: taskIdOf(chain)} : known
      const unnamed = [...new Set([...known.outputs, ...outputs])].filter((path) => !named.has(path))
      return {head, taskId, outputs: unnamed.slice(-Math.max(MAX_OUTPUTS, outputs.length))}
    }
    try {
      // A task that takes the name of a removed one replaces its head, even at a lower revision.
      const {head, taskId} = this.#read()
      const isAhead = head && chain.length > 0 && head.revision >= revisionOf(chain) && head.id !== headOf(chain).id
      const removed = isAhead && (await this.#wasRemoved(taskId, chain)) ? head.id : undefined
      if (JSON.stringify(updated(removed)) !== JSON.stringify(this.#read()))
        await changeConfig(this.#file, () => JSON.stringify(updated(removed)))
    } catch (error) {
      onWarning?.(`This machine will not notice a rollback of ${this.#task}: ${toSfaError(error).message}`)
    }
  }

  /** Whether gc has removed the task that was seen, so that `chain` is that of a later one, or is empty. */
  async #wasRemoved(taskId: string | undefined, chain: Chain): Promise<boolean> {
    return (taskId === undefined || taskId !== taskIdOf(chain)) && wasRemoved(this.#repository, this.#task, taskId)
  }

  /** The file's name includes the store's id, since a store that was deleted and made anew is another repository. */
  get #file(): string {
    const {location, local} = this.#repository
    return `tasks/${hashOf(location, local?.id ?? '', this.#task)}`
  }

  #read(): Seen {
    const path = configPath(this.#file)
    const bytes = ifPresent(() => readFileSync(path))
    return bytes ? checked(seenSchema, parseJson(bytes, path), path) : {outputs: []}
  }
}

// What an upload and a merge share: who may replace an artifact, its life, its pin and the step's outputs.
import {setOutput} from '@actions/core'
import type {VersionOptions} from '../../src/artifacts/names/add-version.js'
import type {Added} from '../../src/artifacts/names/describe.js'
import {pinLabel, readPin} from '../../src/artifacts/names/pin-refs.js'
import {tellGitHub} from '../../src/cli/output/github.js'
import {amount, versionLabel} from '../../src/cli/output/text.js'
import {type Artifact, type Control, label, pin, type Repository, SfaError} from '../../src/index.js'
import {setting} from '../../src/platform/settings/settings.js'
import {attemptOf, HIDDEN_BY, isHidden, namesOf} from './find.js'
import {count, isOn, text} from './inputs.js'
import {hasStored, jobLabels} from './job.js'
import {say, warn} from './log.js'
import {fromRunner, Run} from './names.js'

const DAY_MS = 86_400_000
/** GitHub's own default. */
const RETENTION_DAYS = 90

type WriteOptions = Control & VersionOptions & {name: string; labels: Record<string, string>; sign: boolean}

/** The place of one artifact in this run. */
export class Slot {
  readonly run = new Run()
  readonly #name: string
  readonly #job = jobLabels()
  readonly #options: WriteOptions
  readonly #pin: string | undefined
  readonly #mayMovePin = isOn('move-pin')

  constructor(name: string) {
    count('compression-level', 9)
    const days = count('retention-days') || Number(setting('GITHUB_RETENTION_DAYS')) || RETENTION_DAYS
    const [labels, given] = [this.#job, text('pin')]
    this.#name = name
    this.#options = {name: this.run.nameOf(name), labels, ttl: days * DAY_MS, sign: isOn('sign'), onWarning: warn}
    this.#pin = given && this.run.pinOf(given)
  }

  /** Has `write` store the artifact, and then pins it and sets the outputs. */
  async fill(remote: Repository, overwrite: boolean, write: (options: WriteOptions) => Promise<Added>): Promise<void> {
    const condition = await this.#claim(remote, overwrite)
    await this.#checkPin(remote)
    const added = await write({...this.#options, ...condition})
    const ref = versionLabel(added)
    say(`Stored ${this.#name} as ${ref}: ${amount(added)}`)
    if (this.#pin !== undefined && (await this.#checkPin(remote, added.digest))) {
      await pin(remote, ref, {as: pinLabel(this.#pin), force: this.#mayMovePin, onWarning: warn})
      say(`Pinned it as ${this.#pin}`)
    }
    const outputs = {
      'artifact-id': added.id,
      'artifact-digest': added.digest,
      'artifact-url': `${remote.location}#${ref}`,
      ref,
      pin: this.#pin,
    }
    for (const [name, value] of Object.entries(outputs)) setOutput(name, value)
    await tellGitHub(added, {Artifact: ref, Contents: amount(added)})
  }

  /**
   * For a rerun that has nothing to store. It hides what the job stored before, which would pass for the new result. An upload
   * that takes its name from its file cannot tell which that was, so `ofFile` hides each such artifact of the job.
   */
  async leaveEmpty(remote: Repository, ofFile = false): Promise<void> {
    for (const {name, versions, current} of await namesOf(remote, this.run, ofFile ? undefined : this.#name)) {
      if (!current || (ofFile && versions.every(({type}) => type !== 'file'))) continue
      if (!this.#isRerunOf(name, versions)) continue
      await label(remote, versionLabel(current), {labels: {[HIDDEN_BY]: name}})
      say(`Withdrew ${versionLabel(current)}, which an earlier attempt stored`)
    }
  }

  /**
   * Whether this job stored one of a name's versions in an earlier attempt. A later job may have overwritten that, and is
   * then rerun after it. Where it cannot be told this throws, since to replace and to keep could both be wrong.
   */
  #isRerunOf(name: string, versions: readonly Artifact[]): boolean {
    const isEarlier = attemptOf(versions[0]!) < Number(fromRunner('GITHUB_RUN_ATTEMPT'))
    const answer = isEarlier ? hasStored(this.#job, versions) : 'no'
    if (answer !== 'perhaps' || isHidden(versions[0]!)) return answer === 'yes'
    throw new SfaError(
      'conflict',
      `An earlier attempt stored ${name}, and the runner does not say whether this job did`,
      {
        hint: 'Start a new run. To allow reruns, give the step the input caller, with another text for each call of its workflow.',
      },
    )
  }

  /** The condition on which the name may be written, so that of two jobs that race for it, one fails. */
  async #claim(remote: Repository, overwrite: boolean): Promise<VersionOptions> {
    if (overwrite) return {}
    const versions = (await namesOf(remote, this.run, this.#name))[0]?.versions ?? []
    const [latest] = versions
    if (!latest) return {ifNew: true}
    if (isHidden(latest) || this.#isRerunOf(this.#name, versions)) return {ifMatch: latest.id}
    throw new SfaError('conflict', `This run has an artifact ${this.#name} already`, {
      hint: 'Give each job, and each leg of a matrix, a name of its own. An upload replaces it with overwrite: true.',
    })
  }

  /** Whether the pin has yet to be set. A rerun that stores the same content leaves it. Without `digest`, it may yet do so. */
  async #checkPin(remote: Repository, digest?: string): Promise<boolean> {
    if (this.#pin === undefined || this.#mayMovePin) return true
    const record = (await readPin(remote, pinLabel(this.#pin))).target?.record
    if (!record) return true
    if (record.name === this.#options.name && record.root.id === (digest ?? record.root.id)) return false
    throw new SfaError('conflict', `${this.#pin} already points at another build, ${record.name}`, {
      hint: 'To move it, set move-pin: true.',
    })
  }
}

// The operations that only read checkpoints: show, log, export and verify.
import {createReadStream, statSync} from 'node:fs'
import {SfaError} from '../../base/error.js'
import {PrivatePaths} from '../../files/credentials/private-paths.js'
import {writeWholeFile} from '../../files/restore/write-file.js'
import {decodeExportedEnvelope, MAX_ENVELOPE_BYTES} from '../../format/signing/envelope.js'
import type {Signed} from '../../format/tasks/signature.js'
import type {Control} from '../../platform/control.js'
import {ifPresent} from '../../platform/disk.js'
import {toArray} from '../../platform/pipeline.js'
import type {Repository} from '../../repository/repository.js'
import {Verifier} from '../../signing/verifier.js'
import {encodeChain} from './chain.js'
import {type CheckpointInfo, describeCheckpoint} from './describe.js'
import {readHistory} from './history.js'
import {openExistingTask, withTask} from './task.js'

async function latest(repository: Repository, task: string): Promise<Signed> {
  return (await openExistingTask(repository, task, await Verifier.load())).chain.at(-1)!
}

export async function showCheckpoint(
  repository: Repository,
  task: string,
  {signal}: Control = {},
): Promise<CheckpointInfo> {
  return describeCheckpoint(await latest(repository.withSignal(signal), task))
}

/** The latest checkpoint, and in `checkpoints` all of them, newest first. */
export async function logCheckpoints(
  repository: Repository,
  task: string,
  {signal}: Control = {},
): Promise<CheckpointInfo & {checkpoints: CheckpointInfo[]}> {
  const {chain} = await withTask(repository.withSignal(signal), task, await Verifier.load(), readHistory)
  const checkpoints = chain.map(describeCheckpoint).reverse()
  return {...checkpoints[0]!, checkpoints}
}

export async function writeEnvelope(
  repository: Repository,
  signed: Signed,
  output: string,
  overwrite: boolean | undefined,
): Promise<void> {
  const privatePaths = new PrivatePaths(repository.privatePaths)
  await writeWholeFile(output, (write) => write(encodeChain([signed])), {privatePaths, overwrite})
}

export async function exportCheckpoint(
  repository: Repository,
  task: string,
  output: string,
  options: Control & {overwrite?: boolean} = {},
): Promise<CheckpointInfo> {
  const head = await latest(repository, task)
  await writeEnvelope(repository, head, output, options.overwrite)
  return describeCheckpoint(head)
}

/** With `signer`, a public key or its path, only that key is trusted, and within the limits that its line gives. */
export async function verifyCheckpointFile(path: string, options: {signer?: string} = {}): Promise<CheckpointInfo> {
  const stats = ifPresent(() => statSync(path))
  if (!stats) throw new SfaError('not-found', `There is no file ${path}`)
  if (stats.isDirectory()) throw new SfaError('usage', `${path} is a directory, not an exported checkpoint`)
  const pieces = await toArray<Uint8Array>(createReadStream(path, {end: MAX_ENVELOPE_BYTES}))
  const envelope = decodeExportedEnvelope(Buffer.concat(pieces), path)
  return describeCheckpoint((await Verifier.load({signer: options.signer})).verify(envelope))
}

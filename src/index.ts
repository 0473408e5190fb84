import * as reading from './artifacts/cat.js'
import {diff as diffArtifacts} from './artifacts/diff.js'
import {exportTar as exportArtifact} from './artifacts/export.js'
import {gc as collectGarbage} from './artifacts/gc.js'
import {list as listArtifacts} from './artifacts/list.js'
import * as pinning from './artifacts/pin.js'
import {pull as pullArtifact} from './artifacts/pull.js'
import {push as pushArtifact} from './artifacts/push.js'
import {reindex as reindexStore} from './artifacts/reindex.js'
import {remove as removeVersions} from './artifacts/remove.js'
import * as rules from './artifacts/rules.js'
import {show as showArtifact} from './artifacts/show.js'
import {stats as countArtifacts} from './artifacts/stats.js'
import {verify as verifyArtifacts} from './artifacts/verify.js'
import {toSfaError} from './format/error.js'
import type {Control} from './repository/control.js'
import type {Repository} from './repository/repository.js'
import {Store, type StoreOptions} from './store/store.js'

export {type ErrorCode, SfaError} from './format/error.js'
export type {Control, Repository, StoreOptions}
export type {Progress} from './repository/control.js'
export type {DownloadOptions, DownloadResult} from './artifacts/cat.js'
export type {Artifact} from './artifacts/describe.js'
export type {DiffResult} from './artifacts/diff.js'
export type {ExportOptions, ExportResult} from './artifacts/export.js'
export type {GcOptions, GcResult} from './artifacts/gc.js'
export type {ListOptions, ListResult} from './artifacts/list.js'
export type {Pin, PinOptions} from './artifacts/pin.js'
export type {PullOptions, PullResult} from './artifacts/pull.js'
export type {PushOptions, PushResult} from './artifacts/push.js'
export type {ReindexResult} from './artifacts/reindex.js'
export type {RemoveOptions} from './artifacts/remove.js'
export type {RetentionOptions, RetentionRule} from './artifacts/rules.js'
export type {ShowOptions, ShowResult} from './artifacts/show.js'
export type {Stats} from './artifacts/stats.js'
export type {VerifyOptions, VerifyResult} from './artifacts/verify.js'

/** Makes whatever goes wrong in an operation an SfaError. */
function named<Input extends unknown[], Output>(
  operation: (...input: Input) => Promise<Output>,
): (...input: Input) => Promise<Output> {
  return async (...input) => {
    try {
      return await operation(...input)
    } catch (error) {
      throw toSfaError(error)
    }
  }
}

/** Opens the local store. Nothing is created until the first write. */
export const openStore = named((options: StoreOptions = {}): Promise<Repository> => Promise.resolve(new Store(options)))

/** Stores a file, a directory's contents or a stream as the next version of a name. It is durable on return. */
export const push = named(pushArtifact)
/** Restores `REF` or `REF:PATH`, verified. Nothing gets its final name until everything has been checked. */
export const pull = named(pullArtifact)
/** Writes one file to a path that must not exist. */
export const download = named(reading.download)
/** Writes a reproducible tar. */
export const exportTar = named(exportArtifact)

/** Yields one file's exact bytes. Each piece is verified first, and the last one only after the whole file. */
export async function* cat(repository: Repository, ref: string, control?: Control): AsyncGenerator<Uint8Array> {
  try {
    yield* reading.cat(repository, ref, control)
  } catch (error) {
    throw toSfaError(error)
  }
}

/** Lists versions, newest first. */
export const list = named(listArtifacts)
/** Describes one artifact, and if asked its files. */
export const show = named(showArtifact)
/** Lists what changed from one artifact to another. */
export const diff = named(diffArtifacts)
/** Counts what is stored and what that saves. */
export const stats = named(countArtifacts)

/** Keeps an artifact, whatever its ttl and the retention rules say, and makes it readable as `pin/LABEL`. */
export const pin = named(pinning.pin)
/** Lets retention apply to a pinned artifact again. */
export const unpin = named(pinning.unpin)
export const listPins = named(pinning.listPins)

/** Sets the retention rule for a glob of names. It takes effect at the next `gc`. */
export const setRetention = named(rules.setRetention)
export const unsetRetention = named(rules.unsetRetention)
export const listRetention = named(rules.listRetention)

/** Removes a version. Its bytes are freed by the next `gc`. */
export const remove = named(removeVersions)
/** Removes expired versions, then frees the bytes that nothing needs. It is safe beside running pushes. */
export const gc = named(collectGarbage)
/** Rereads every byte. Damage is reported in the result, not thrown. */
export const verify = named(verifyArtifacts)
/** Rebuilds the local store's index from its journal and packs. */
export const reindex = named(reindexStore)

// Reads the checkpoints that a task's ref or a segment's holds, without checking them.
import {corrupt} from '../../base/error.js'
import {decodeEnvelope, type Envelope} from '../../format/signing/envelope.js'
import type {LiveRef} from '../../format/storage/ref.js'
import {readObject} from '../../objects/read-objects.js'
import type {RepositoryReader} from '../../repository/repository.js'

type ObjectReader = Pick<RepositoryReader, keyof RepositoryReader & 'objects'>

/** The blob that is the ref's first root. */
export async function readChainBlob(repository: ObjectReader, ref: LiveRef): Promise<Uint8Array> {
  const [root] = ref.content.roots
  if (root?.kind !== 'blob') throw corrupt(`The ref ${ref.key} names no checkpoint`)
  return readObject(await repository.objects([ref], {lazy: true}), root)
}

/** The envelopes in such a blob, oldest first. */
export function envelopesIn(blob: Uint8Array): Envelope[] {
  const lines = Buffer.from(blob).toString('latin1').split('\n').slice(0, -1)
  return lines.map((line) => decodeEnvelope(Buffer.from(line, 'latin1')))
}

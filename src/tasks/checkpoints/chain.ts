// A task's chain of signed checkpoints: encoding it, checking its links and who may sign, and extending it.
import {isDeepStrictEqual} from 'node:util'
import {envelopesIn} from '../../artifacts/names/chain-blob.js'
import {corrupt, hasCode, SfaError} from '../../base/error.js'
import {randomHex, sha256} from '../../compute/hash.js'
import {encodeEnvelope, signedBytes} from '../../format/signing/envelope.js'
import {type Checkpoint, encodeCheckpoint, needsFormat2, type Phase} from '../../format/tasks/checkpoint.js'
import {openEnvelope, type Signed} from '../../format/tasks/signature.js'
import type {Signer} from '../../signing/keys.js'
import {fingerprint, NATIVE} from '../../signing/primitives.js'
import type {Verifier} from '../../signing/verifier.js'

/** How many checkpoints a task's ref holds once older ones are sealed, and how many make a segment. */
export const RECENT = 10
/** Only format 2 can be sealed. A task that has no other need of it stays in format 1 for this many revisions. */
const MAX_FORMAT_1_REVISION = 30

/** Consecutive checkpoints of a task, oldest first. It is stored as one object, an envelope a line. */
export type Chain = readonly Signed[]

/** What a checkpoint says, without what ties it into its chain. */
export type State = Omit<Checkpoint, 'task' | 'taskId' | 'revision' | 'parent' | 'createdAt' | 'signer' | 'ownerKey'>

export const stateOf = (chain: Chain): State => chain.at(-1)?.checkpoint ?? {source: null, phases: []}

/** Identifies one checkpoint of a task. */
export interface CheckpointId {
  id: string
  revision: number
}

export const startOf = (chain: Chain): number => chain[0]?.checkpoint.revision ?? 1
export const revisionOf = (chain: Chain): number => chain.at(-1)?.checkpoint.revision ?? 0
export const taskIdOf = (chain: Chain): string | undefined => chain[0]?.checkpoint.taskId
export const headOf = (chain: Chain): CheckpointId => ({id: chain.at(-1)!.id, revision: revisionOf(chain)})

const ownerKeyOf = ([first]: Chain): string | undefined => first?.checkpoint.ownerKey ?? first?.checkpoint.signer

export function encodeChain(chain: Chain): Uint8Array {
  return Buffer.concat(chain.flatMap(({envelope}) => [encodeEnvelope(envelope), Buffer.from('\n')]))
}

/**
 * Decodes a chain and checks its links. Only the head needs a trusted signer: it vouches for its ancestors by their
 * hashes, which lets keys be retired. Without a verifier, the result may be compared with another chain, but not trusted.
 */
export function decodeChain(bytes: Uint8Array, task: string, verifier: Verifier | undefined): Chain {
  const envelopes = envelopesIn(bytes)
  if (envelopes.length === 0) throw corrupt(`The task ${task} has no checkpoint`)
  verifier?.verify(envelopes.at(-1)!)
  const chain: Signed[] = []
  for (const signed of envelopes.map((envelope) => openEnvelope(NATIVE, envelope))) {
    const {checkpoint} = signed
    if (checkpoint.task !== task) {
      throw new SfaError('bad-signature', `What is stored as the task ${task} was signed for ${checkpoint.task}`, {
        details: {reason: 'misplaced'},
      })
    }
    // A blob that starts after revision 1 leaves its first link to whoever reads further back.
    const isCut = chain.length === 0 && checkpoint.revision > 1 && checkpoint.ownerKey && checkpoint.parent
    if (!isCut || envelopes.length < RECENT) requireLink(chain, checkpoint)
    chain.push(signed)
  }
  return chain
}

/** Throws unless `next` may follow `chain`, or if that is empty, may start a task. */
export function requireLink(chain: Chain, next: Checkpoint): void {
  const head = chain.at(-1)
  const linked =
    next.parent === (head?.id ?? null) &&
    next.revision === revisionOf(chain) + 1 &&
    next.taskId === (head?.checkpoint ?? next).taskId &&
    (next.ownerKey === undefined ? !head?.checkpoint.ownerKey : next.ownerKey === (ownerKeyOf(chain) ?? next.signer))
  if (!linked) throw corrupt(`The checkpoints of ${next.task} do not form a chain`)
  requireAuthority(chain, next, next.signer, 'untrusted', next.ownerKey !== undefined)
}

/** Throws unless `signer` may sign `next`. Only the key that signed first may change the owner, signers or contract. */
export function requireAuthority(
  chain: Chain,
  next: Pick<State, 'owner' | 'signers' | 'work'>,
  signer: string,
  code: 'untrusted' | 'not-allowed',
  reopen = false,
): void {
  const [first] = chain
  if (!first) return
  const {closed, signers, owner, work} = stateOf(chain)
  const refuse = (what: string): SfaError =>
    new SfaError(code, `The task ${first.checkpoint.task} ${what}`, {details: {reason: 'no-authority'}})
  if (closed && (work !== undefined || !reopen)) throw refuse('is closed')
  if (next.work?.home !== work?.home)
    throw refuse(work ? 'has a contract, and changes only through `sfa task`' : 'is plain, and never gains a contract')
  const ownerKey = ownerKeyOf(chain)!
  if (signer === ownerKey) return
  if (signers && !signers.includes(signer)) throw refuse(`does not list ${fingerprint(signer)} among its signers`)
  if (
    (owner !== undefined && next.owner !== owner) ||
    !isDeepStrictEqual(next.signers, signers) ||
    next.work?.contract !== work?.contract
  ) {
    throw refuse(`lets only ${fingerprint(ownerKey)} change its owner, its signers or its contract`)
  }
}

/** Lists the other keys that a phase's result depends on. Carrying it over from another key's checkpoint adds that key. */
function withUpstream(phase: Phase, head: Checkpoint | undefined, signer: string): Phase {
  const {result, upstream = []} = phase
  const carrier = result && head?.phases.some((each) => each.result?.id === result.id) ? [head.signer] : []
  const others = [...new Set([...upstream, ...carrier])].filter((key) => key !== signer)
  return {...phase, upstream: others.length > 0 ? others : undefined}
}

/** Signs `state` as the next checkpoint, and returns the longer chain. It stores nothing. */
export function extend(chain: Chain, task: string, state: State, signer: Signer, reopen = false): Chain {
  requireAuthority(chain, state, signer.publicKey, 'not-allowed', reopen)
  const head = chain.at(-1)
  const revision = revisionOf(chain) + 1
  const {ownerKey, closed} = head?.checkpoint ?? {}
  const isFormat2 = ownerKey !== undefined || closed === true || revision > MAX_FORMAT_1_REVISION || needsFormat2(state)
  const payload = encodeCheckpoint(sha256, {
    ...state,
    phases: state.phases.map((phase) => withUpstream(phase, head?.checkpoint, signer.publicKey)),
    task,
    taskId: head?.checkpoint.taskId ?? randomHex(16),
    revision,
    parent: head?.id ?? null,
    createdAt: new Date().toISOString(),
    signer: signer.publicKey,
    ownerKey: isFormat2 ? (ownerKeyOf(chain) ?? signer.publicKey) : undefined,
  })
  const signatures = [{keyid: fingerprint(signer.publicKey), sig: signer.sign(signedBytes(payload))}]
  return [...chain, openEnvelope(NATIVE, {payload, signatures})]
}

/** Whether a checkpoint of this task could hold `state`, whichever key signs it. */
export function fitsInCheckpoint({name, chain}: {name: string; chain: Chain}, state: State): boolean {
  // The members that tie a checkpoint into its chain take less room than this.
  const ties = {task: name, taskId: ' '.repeat(1024), revision: 1, parent: null, createdAt: '', signer: ''}
  const phases = state.phases.map((phase) => withUpstream(phase, chain.at(-1)?.checkpoint, ''))
  try {
    return Boolean(encodeCheckpoint(sha256, {...state, ...ties, phases}))
  } catch (error) {
    if (hasCode(error, 'limit-exceeded')) return false
    throw error
  }
}

export function forked(task: string, where: string, hint?: string): SfaError {
  return new SfaError('conflict', `The task ${task} has forked: ${where} holds another history of it`, {
    details: {reason: 'forked'},
    hint,
  })
}

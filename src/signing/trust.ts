import {SfaError} from '../format/error.js'
import {Glob} from '../format/glob.js'
import {findPublicKeys, type PublicKey} from '../format/public-key.js'
import {changeConfig} from '../repository/config.js'
import {configPath} from '../repository/places.js'
import {type AllowedSigner, formatAllowedSigner, parseAllowedSigner} from './allowed-signers.js'
import {readPublicKeys, readText} from './key-text.js'
import {fingerprint} from './primitives.js'

const ALLOWED = 'allowed_signers'
const REVOKED = 'revoked_keys'
const FINGERPRINT = /SHA256:[A-Za-z0-9+/]{43}/g

export interface TrustedKey extends AllowedSigner {
  fingerprint: string
}

const linesOf = (file: string): string[] => readText(configPath(file))?.split(/\r\n|\r|\n/) ?? []
const describe = (signer: AllowedSigner): TrustedKey => ({...signer, fingerprint: fingerprint(signer.publicKey)})

export function readAllowed(): TrustedKey[] {
  return linesOf(ALLOWED)
    .flatMap((line, i) => parseAllowedSigner(line, `Line ${i + 1} of ${configPath(ALLOWED)}`) ?? [])
    .map(describe)
}

/** Fingerprints. A line that names no key is an error, since it was meant to revoke one. */
export function readRevoked(): string[] {
  return linesOf(REVOKED).flatMap((line, i) => {
    const named = [...findPublicKeys(line).map(fingerprint), ...(line.match(FINGERPRINT) ?? [])]
    if (/^\s*(#|$)/.test(line)) return []
    if (named.length > 0) return named
    throw new SfaError('usage', `Line ${i + 1} of ${configPath(REVOKED)} is neither an Ed25519 key nor a fingerprint`)
  })
}

function appendLines(file: string, added: readonly string[]): Promise<void> {
  return changeConfig(file, () => {
    const lines = linesOf(file)
    return `${[...lines.slice(0, lines.findLastIndex(Boolean) + 1), ...added.filter((line) => !lines.includes(line))].join('\n')}\n`
  })
}

/** `key` is a public key, or the path of a file with one. */
export async function addTrust(
  principal: string,
  key: string,
  {tasks = []}: {tasks?: readonly string[]} = {},
): Promise<TrustedKey> {
  if (!/^[^\s"#,\p{Cc}][^\s",\p{Cc}]*$/u.test(principal))
    throw new SfaError('usage', 'A principal is one word, such as an address or a machine name')
  for (const glob of tasks) {
    if (/["\p{Cc}]|,(?![^{]*\})/u.test(new Glob(glob).source))
      throw new SfaError('usage', `"${glob}" cannot be written to ${ALLOWED}`)
  }
  const [publicKey, another] = readPublicKeys(key, 'KEY') as [PublicKey, PublicKey?]
  if (another !== undefined) throw new SfaError('usage', 'KEY holds several keys; add them one at a time')
  const entry = describe({principal, publicKey, tasks: tasks.length > 0 ? [...tasks] : null})
  if (readRevoked().includes(entry.fingerprint)) {
    throw new SfaError('conflict', `${entry.fingerprint} is revoked`, {
      hint: `To trust it again, first delete its line from ${configPath(REVOKED)}.`,
    })
  }
  await appendLines(ALLOWED, [formatAllowedSigner(entry)])
  return entry
}

/** Takes a principal, a fingerprint, a public key or the path of one. Revocation outranks every source of trust. */
export async function revokeTrust(given: string): Promise<{revoked: string[]}> {
  const named = readAllowed().filter(({principal}) => principal.split(',').includes(given))
  let revoked = [...new Set(named.map((entry) => entry.fingerprint))]
  if (given.match(FINGERPRINT)?.[0] === given) revoked = [given]
  if (revoked.length === 0 && /^[\w.@-]+$/.test(given) && readText(given) === undefined) {
    throw new SfaError('not-found', `No trusted key has the principal ${given}`, {hint: '`sfa trust list` shows them.'})
  }
  if (revoked.length === 0) revoked = readPublicKeys(given, 'KEY').map(fingerprint)
  await appendLines(REVOKED, revoked)
  return {revoked}
}

import {SfaError} from '../format/error.js'
import {findPublicKeys, type PublicKey} from '../format/public-key.js'

const TASKS = 'task/'
/** Principals, then options if any, then the key's type and the key. */
const LINE = /^("[^"]*"|\S+)\s+(?:((?:[^\s"]|"[^"]*")+)\s+)??((?:ssh|ecdsa|sk)-\S+)\s+(\S+)/
const OPTION = /([^,=]+)(?:=(?:"([^"]*)"|([^,]*)))?/g

/** One line of OpenSSH's `allowed_signers`. A limit to some tasks is written `namespaces="task/GLOB"`. */
export interface AllowedSigner {
  principal: string
  publicKey: PublicKey
  /** Null for all tasks. */
  tasks: string[] | null
}

export function formatAllowedSigner({principal, publicKey, tasks}: AllowedSigner): string {
  const limit = tasks ? [`namespaces="${tasks.map((glob) => TASKS + glob).join(',')}"`] : []
  return [principal, ...limit, publicKey].join(' ')
}

/** Returns undefined for a line that grants nothing now: a comment, another kind of key, or one outside its validity. */
export function parseAllowedSigner(text: string, where: string): AllowedSigner | undefined {
  const line = text.trim()
  if (line === '' || line.startsWith('#')) return undefined
  const invalid = (cause: string): SfaError =>
    new SfaError('usage', `${where} ${cause}`, {hint: 'A line is: PRINCIPAL [OPTIONS] ssh-ed25519 KEY.'})
  const [, principal, options = '', type, key] = LINE.exec(line) ?? []
  if (principal === undefined) throw invalid('is not an allowed signer')
  if (type !== 'ssh-ed25519') return undefined
  const [publicKey] = findPublicKeys(`${type} ${key!}`)
  if (publicKey === undefined) throw invalid('has a damaged key')

  let tasks: string[] | null = null
  for (const [, name, quoted, bare] of options.matchAll(OPTION)) {
    const [option, value] = [name!.toLowerCase(), quoted ?? bare ?? '']
    if (option === 'cert-authority') return undefined
    if (option === 'namespaces') {
      const namespaces = value.split(/,(?![^{]*\})/)
      if (namespaces.some((each) => each.startsWith('!')))
        throw invalid('has a negated namespace, which sfa does not support')
      tasks = namespaces.includes('*')
        ? null
        : namespaces.filter((each) => each.startsWith(TASKS)).map((each) => each.slice(TASKS.length))
    } else if (option === 'valid-after' || option === 'valid-before') {
      // By this machine's clock: a checkpoint's own time is only its signer's claim.
      const time = parseTime(value)
      if (Number.isNaN(time)) throw invalid(`has an invalid ${option}`)
      if (option === 'valid-after' ? Date.now() < time : Date.now() > time) return undefined
    } else {
      throw invalid(`has the unknown option ${option}`)
    }
  }
  return {principal: principal.replaceAll('"', ''), publicKey, tasks}
}

/** `YYYYMMDD[HHMM[SS]][Z]` */
function parseTime(text: string): number {
  const [, year, month, day, hour = '00', minute = '00', second = '00', zone = ''] =
    /^(\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)?)?(Z)?$/.exec(text) ?? []
  return year === undefined ? NaN : Date.parse(`${year}-${month!}-${day!}T${hour}:${minute}:${second}${zone}`)
}

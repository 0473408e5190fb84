// The file of `serve --oidc`: which CI jobs' tokens are accepted, and what rights their claims give.
import * as v from 'valibot'
import {SfaError, toSfaError} from '../../base/error.js'
import {Glob} from '../../base/glob.js'
import {parseDuration, parseSize, requireDuration} from '../../base/units.js'
import {sha256} from '../../compute/hash.js'
import {labelProblem} from '../../format/name.js'
import {isOnThisMachine} from '../../platform/network/addresses.js'
import {readTextFile} from '../../platform/text-file.js'
import type {Token} from './tokens.js'

/** A claim's name in braces. Braces with a comma are a glob's own. */
const PLACEHOLDER = /\{([\w.-]+)\}/g
/** A claim may not turn a right to names into one to these. */
const RESERVED = ['pin', 'task']

const text = v.pipe(v.string('must be text'), v.nonEmpty('is empty'))
const texts = v.pipe(
  v.union([text, v.array(text)], 'must be text or a list of texts'),
  v.transform((each) => [each].flat()),
)
const fields = {
  issuer: text,
  audience: text,
  claims: v.record(v.string(), texts, 'must give each claim the value that it needs'),
  read: v.optional(texts, []),
  write: v.optional(texts, []),
  movePin: v.optional(texts, []),
  maxTtl: v.optional(text),
  maxStored: v.optional(text),
}
const ruleSchema = v.strictObject(fields, `is missing or unknown; a rule has ${Object.keys(fields).join(', ')}`)

export type Claims = Record<string, unknown>
type Rights = Pick<Token, 'read' | 'write' | 'movePin'>

export interface OidcRule extends Rights, Pick<Token, 'maxTtl' | 'maxStored'> {
  /** A hash of the rule. Share links that were made under it end when it changes. */
  id: string
  issuer: string
  audience: string
  /** For each claim, the values of which it must have one. */
  claims: Record<string, string[]>
}

/** Reads a list of rules, or a single one, in YAML or JSON. */
export async function readOidcRules(path: string): Promise<OidcRule[]> {
  const what = `--oidc ${path}`
  const source = readTextFile(path, what, {strict: true})
  const yaml = (await import('yaml')).default
  let given: unknown[]
  try {
    // Every scalar stays text, as the claims of GitHub and GitLab are.
    given = [yaml.parse(source, {schema: 'failsafe', logLevel: 'error'}) ?? []].flat()
  } catch (cause) {
    throw new SfaError('usage', `${what} is neither JSON nor YAML: ${(cause as Error).message.split(/:?\n/)[0]!}`)
  }
  if (given.length === 0) throw new SfaError('usage', `${what} has no rule`)
  return given.map((each, i) => {
    try {
      return checkRule(each)
    } catch (error) {
      const {message, hint} = toSfaError(error)
      throw new SfaError('usage', `Rule ${i + 1} of ${what}: ${message}`, {hint})
    }
  })
}

function checkRule(given: unknown): OidcRule {
  const parsed = v.safeParse(ruleSchema, given)
  if (!parsed.success)
    throw new SfaError('usage', `${v.getDotPath(parsed.issues[0]) ?? 'issuer'} ${parsed.issues[0].message}`)
  const {issuer, claims, read, write, movePin, maxTtl, maxStored} = parsed.output
  if (!isSecure(issuer)) throw new SfaError('usage', 'issuer must be an https:// URL')
  if (!Object.values(claims).some((values) => values.every((value) => /[^*/]/.test(value)))) {
    throw new SfaError('usage', 'claims must tell your jobs from those of other users of the issuer', {
      hint: 'Require a claim such as repository_id or project_id. Anyone can ask for a token with your audience.',
    })
  }
  const globs = [...read, ...write, ...movePin]
  if (globs.length === 0) throw new SfaError('usage', 'a rule needs read, write or movePin')
  if (maxTtl !== undefined && movePin.length > 0)
    throw new SfaError('usage', 'maxTtl cannot go with movePin, since a pin never expires')
  const patterns = Object.values(claims).flatMap((values) => values.filter((value) => value.includes('*')))
  for (const glob of [...globs, ...patterns]) new Glob(glob)
  const limits = {
    maxTtl: maxTtl === undefined ? undefined : parseDuration(maxTtl),
    maxStored: maxStored === undefined ? undefined : parseSize(maxStored),
  }
  requireDuration('maxTtl', limits.maxTtl)
  const pins = movePin.map((glob) => (glob.startsWith('pin/') ? glob : `pin/${glob}`))
  return {...parsed.output, ...limits, movePin: pins, id: hashOf(parsed.output)}
}

export const hashOf = (value: unknown): string => sha256(Buffer.from(JSON.stringify(value))).slice(0, 12)

/** Whether nobody on the network can change what comes from an address. */
export const isSecure = (address: string): boolean =>
  URL.canParse(address) &&
  (address.startsWith('https://') || (address.startsWith('http://') && isOnThisMachine(new URL(address))))

/** A claim as text. No issuer has a claim for the number of a pull request, so `pull_request` is taken from `ref`. */
function claimOf(claims: Claims, name: string): string | undefined {
  const value = Object.hasOwn(claims, name) ? claims[name] : undefined
  if (typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean') return String(value)
  if (name !== 'pull_request') return undefined
  return /^refs\/(?:pull|merge-requests)\/(\d+)\//.exec(claimOf(claims, 'ref') ?? '')?.[1]
}

/** Whether a token has the claims that a rule requires. A required value with a star is a glob. */
export function meets(claims: Claims, rule: OidcRule): boolean {
  return Object.entries(rule.claims).every(([name, allowed]) => {
    const value = claimOf(claims, name)
    return (
      value !== undefined &&
      allowed.some((each) => (each.includes('*') ? new Glob(each).matches(value) : each === value))
    )
  })
}

/** The rights that a rule gives. Anyone can name a branch, so a right is left out if its claim is not a plain name. */
export function rightsOf(claims: Claims, {read, write, movePin}: OidcRule): Rights {
  const fill = (template: string): string[] => {
    const values = Array.from(template.matchAll(PLACEHOLDER), ([, name]) => claimOf(claims, name!) ?? '')
    if (values.some((value) => labelProblem(value) !== undefined || /[,!]/.test(value))) return []
    const reserved = (glob: string): string =>
      RESERVED.filter((area) => new Glob(glob, {stored: true}).mayMatchBelow(area)).join()
    const glob = template.replace(PLACEHOLDER, () => values.shift()!)
    return reserved(glob) === reserved(template.replace(PLACEHOLDER, 'x')) ? [glob] : []
  }
  return {read: read.flatMap(fill), write: write.flatMap(fill), movePin: movePin.flatMap(fill)}
}

// Finds secrets that sfa was never told of, by their well-known shapes. Matching is linear: a pattern starts at a literal,
// and a repetition in it is either bounded, or followed by nothing that can fail, or unable to cross that literal.
import {findKeyBlocks} from './key-blocks.js'
import {isExpression, isIdentifier, isLabel, isLiteral, looksLikeToken, looksRandom} from './secret-likeness.js'
import type {Span} from './secret-search.js'

const anyOf = (patterns: readonly RegExp[]): string => patterns.map(({source}) => source).join('|')

/** Not inside a word, though perhaps after an escape such as `\n` or `%20`. */
const WORD_START = /(?<![A-Za-z\d](?<!\\[nrt]|%[\dA-Fa-f]{2}))/.source

/** Tokens that their issuers mark with a prefix. */
const PREFIXED = [
  /gh[pousr]_[A-Za-z\d]{20}\w*|github_pat_\w{22,}/, // GitHub
  /gl(?:pat|dt|rt|rtr|cbt|ptt|ft|imt|agent|oas|soat|ffct|wt)-[\w-]{20}(?:[\w.-]*[\w-])?|GR1348941[\w-]{20,}/, // GitLab
  /npm_[A-Za-z\d]{30,}|pypi-AgE[\w-]{50,}|rubygems_[\da-f]{48}|dckr_(?:pat|oat)_[\w-]{20,}/, // Package registries
  /(?:xox[abeoprs]|xapp)-\d[A-Za-z\d-]{10,}/, // Slack
  /(?:IQoJb3JpZ2lu|FwoGZXIvYXdz|FQoGZXIvYXdz)[A-Za-z\d+/=%]{50,}/, // AWS sessions
  /AIza[\w-]{35}|ya29\.[\w.-]{30,}|GOCSPX-[\w-]{28}/, // Google
  /[sr]k_(?:live|test)_[A-Za-z\d]{16,}|whsec_[A-Za-z\d+/=]{24,}/, // Stripe
  /sk-(?:ant|proj|svcacct|admin|or)-[\w-]{32,}|sk-[A-Za-z\d]{32,}|hf_[A-Za-z\d]{34,}|gsk_[A-Za-z\d]{48,}/, // Model APIs
  /hv[sbr]\.[\w-]{24,}|ops_eyJ[\w+/=-]{50,}|AGE-SECRET-KEY-1[A-Z\d]{58}/, // Vault, 1Password and age
  /SG\.[\w-]{22}\.[\w-]{43}|shp(?:at|ca|pa|ss)_[\da-f]{32}|do[por]_v1_[\da-f]{64}/, // SendGrid, Shopify, DigitalOcean
  /glsa_\w{41}|glc_[A-Za-z\d+/=]{32,}|lin_api_[A-Za-z\d]{32,}|dapi[\da-f]{32}/, // Grafana, Linear, Databricks
  /bk[a-z]{2,3}_[A-Za-z\d]{40,}|CCIPAT_\w{40,}/, // Buildkite and CircleCI
  /eyJ(?<![_-]eyJ)[\w-]{8,}\.[\w-]{2,}\.[\w-]*(?:\.[\w-]{16,}){0,2}/, // JSON Web Tokens
]
/** sfa's own tokens, claims and links are found even inside a word. */
const OWN = /sfa_(?:claim|link)_[\da-f_]+|sfa_[\da-f]{12}_[\w-]{1,43}/
const TOKENS = new RegExp(`${OWN.source}|${WORD_START}(?:${anyOf(PREFIXED)})`, 'g')

/** What ends a name and starts its value, in a header, a shell, JSON (perhaps escaped), YAML, INI or source code. */
const ASSIGNED = /(?:\\{0,3}["']\]?[ \t]{0,32}(?:=>|[:=])|[ \t]{0,32}(?::=|=>|=(?!=)|:(?=[ \t["'])))[ \t]{0,32}/.source
const OPENING = /\[?\\{0,3}["']?/.source

/** A pattern whose last group that matched is the secret, if `holds` agrees. */
interface Shape {
  pattern: RegExp
  holds?: (value: string, match: RegExpExecArray) => boolean
}

const shape = (source: string, holds?: Shape['holds']): Shape => ({pattern: new RegExp(source, 'dgi'), holds})

const PASSWORD_NAMES = /pass(?:word|wd|phrase)|[_.-]pass|[;_]pwd|secret(?:[_-]?(?:access[_-]?)?key(?:_base)?)?/.source
const TOKEN_NAMES =
  /token(?<!(?:next|page|continuation|cancellation)[_-]?token)|(?:api|access|private|account|signing|encryption|license|master|subscription|deploy|auth|app)[_-]?key|["_]auth/
    .source
const QUOTED = /\\"([^"\\\n]{1,4096})\\"|"((?:[^"\\\n]|\\.){1,4096})"|'([^'\n]{1,4096})'/.source
/** It ends where the next parameter of a query or of a connection string starts, and at an escaped line break. */
const BARE = /\\?["']?((?:[^\s"'`\\&;,]|\\(?![nrt"\\])|[&;,](?![\w.-]{1,40}=)){1,8192})/.source

/** Whether what is assigned to a secret's name is the secret, and not code or prose about it. */
function isAssignedSecret(value: string, {0: whole, 1: password, 5: bare, index, input}: RegExpExecArray): boolean {
  if (value.length < 4 || !isLiteral(value)) return false
  const head = whole.slice(0, whole.length - (bare?.length ?? 0))
  const isVariable = /^[A-Z_]+=/.test(head)
  if (password === undefined && !isVariable) return looksLikeToken(value)
  if (password === undefined) return value.length >= 8 && !/^\d+$/.test(value)
  if (bare === undefined) return !isLabel(value)
  if (isVariable) return true
  if (isExpression(value)) return false
  // A plain word counts only where it is not code: after a bare `=`, or as all the rest of a line.
  const isWhole = bare === value || bare === `${value};`
  if (/\w=$/.test(head)) return isWhole || !isIdentifier(value)
  const endsLine = bare === value && /^\n?$/.test(input.charAt(index + whole.length))
  return looksRandom(value) || (endsLine && !(isIdentifier(value) && /^(?:password|secret)$|_|[A-Z]/.test(value)))
}

const SHAPES: Shape[] = [
  // In a URL: a password, which may hold an `@`, and a token in place of the user. An image's `:tag@sha256:` is neither.
  shape(
    /:\\?\/\\?\/[^\s/:"'<>(]{0,256}:(?:([^\s/"<>]+)|(?!\d+[/?#,])([\w+/=%-]{1,128}))@(?!sha\d+:)/.source,
    isLiteral,
  ),
  shape(/https?:\/\/([\w-]{20,})(?::|:x-oauth-basic)?@/.source, (value) => /\d/.test(value)),
  shape(/[?&;](?:sig|signature|x-(?:amz|goog)-signature)=([\w%+/=-]{16,})/.source),
  shape(
    /hooks\.slack\.com\/(?:services|workflows|triggers)\/([\w/]{20,})|discord\.com\/api\/webhooks\/([\w/-]{20,})/
      .source,
  ),

  // In a header.
  shape(/(?:-api-key|(?:private|job|auth|access|security|vault)-token):([^\s"']+)/.source, looksLikeToken),
  shape(
    `authorization(?:${ASSIGNED}|:)${OPENING}(?:(?:digest|oauth|aws4-[\\w-]{1,32}) (\\w{1,32}=[^\\n']+)|(?:basic|bearer|token|negotiate|ntlm) {1,8}([\\w.~+/=:|%-]{4,}))`,
    (value) => isLiteral(value) && !/^(?:tokens?|auth|authentication|header|scheme)\.?$/i.test(value),
  ),
  shape(`(?:authorization(?:${ASSIGNED}|:)${OPENING}(?:[a-z-]{1,16} )?|bearer )([\\w.~+/=:-]{8,})`, looksLikeToken),
  shape(
    `cookie(?:\\\\?["'])?: {0,8}${OPENING}[\\w.-]{1,64}=((?:[^\\n"'\\\\]|(?<==)"[^\\n"]{0,4096}"){1,8192})`,
    isLiteral,
  ),

  // Assigned to a name, in a command line, in .netrc and in XML.
  shape(`(?:(${PASSWORD_NAMES})|${TOKEN_NAMES})${ASSIGNED}(?:${QUOTED}|${BARE})`, isAssignedSecret),
  shape(
    /(?:--(?:[a-z]{1,16}-)?(?:password|token|secret|api-key)|aws_secret_access_key|aws_session_token|:_authToken) ["']?([^\s"'-][^\s"']*)/
      .source,
    (value) => isLiteral(value) && (looksRandom(value) || /^(?=.*\d).{6}/.test(value)),
  ),
  shape(/curl [^\n]{0,200}?(?<= )(?:-u|--user) ["']?[^\s:]{1,128}:([^\s"']+)/.source, isLiteral),
  shape(/sshpass {1,8}-p {0,8}["']?([^\s"']+)/.source, isLiteral),
  shape(/machine \S{1,256}\s{1,32}login \S{1,256}\s{1,32}password (\S+)/.source, isLiteral),
  shape(/<(?:password|passphrase|secretaccesskey|sessiontoken)>([^<\s]+)<\//.source, isLiteral),

  // A private key in base64, as Kubernetes keeps it. It starts with `-----BEGIN`.
  shape(/(LS0tLS1CRUdJTi[a-z\d+/=]{40,})/.source, (value) =>
    Buffer.from(value.slice(0, 64), 'base64').includes('PRIVATE'),
  ),
]

/** Finds the tokens that have a well-known prefix. */
export function* findTokens(text: string): Generator<Span> {
  for (const {0: token, index} of text.matchAll(TOKENS)) yield [index, index + token.length]
}

/** Finds secrets by the text around them, such as `password=`. */
export function* findByContext(text: string): Generator<Span> {
  yield* findKeyBlocks(text)
  for (const {pattern, holds} of SHAPES) {
    for (const match of text.matchAll(pattern)) {
      const [start, end] = match.indices!.findLast(Boolean)!
      // What closes a list, a call or a statement is no part of an unquoted value.
      const isBare = end === match.index + match[0].length
      let last = end
      while (isBare && last > start && ',;:)]}'.includes(text.charAt(last - 1))) last--
      if (holds?.(text.slice(start, last), match) ?? true) yield [start, last]
    }
  }
}

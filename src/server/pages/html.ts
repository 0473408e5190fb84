// Building HTML. Every string that goes into a template is other people's text, and is escaped.
import {html as template, raw} from 'hono/html'
import type {RawPath} from '../../format/objects/tree.js'
import {toRaw} from '../../platform/paths.js'
import {maskTokens} from '../../redaction/mask-tokens.js'
import {encodeRaw} from '../http/addresses.js'

export type Html = ReturnType<typeof raw>
export type Content = Html | string | number | false | null | undefined | readonly Content[]

/** Characters that would be invisible, or would reorder the text around them. */
const UNSEEN = /(?![\t\n])[\p{Cc}\p{Bidi_Control}]/gu

function visible(value: Content): unknown {
  if (Array.isArray(value)) return value.map(visible)
  if (typeof value !== 'string') return value
  return maskTokens(value).replace(UNSEEN, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

export const html = (strings: TemplateStringsArray, ...values: Content[]): Html =>
  template(strings, ...values.map(visible)) as Html

/** The parameters of an address. `path` and `cursor` are raw bytes, and the others text. Empty ones are left out. */
export type Parameters = Record<string, string | number | readonly string[] | undefined>

/** The address of a page. All pages are in one directory, so it is relative, and holds behind any proxy. */
export function addressOf(page: string, parameters: Parameters = {}): string {
  const encode = (name: string, value: string): string =>
    encodeRaw(name === 'path' || name === 'cursor' ? value : toRaw(value))
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values ?? []].flat().flatMap((value) => (value === '' ? [] : `${name}=${encode(name, String(value))}`)),
  )
  return `./${page}${pairs.length > 0 ? `?${pairs.join('&')}` : ''}`
}

/** An address as an attribute's value. It is percent-encoded already, and a mask would break it. */
export const attribute = (address: string): Html =>
  raw(address.replace(/[&"'<>]/g, (character) => `&#${character.charCodeAt(0)};`))

export const href = (page: string, parameters?: Parameters): Html => attribute(addressOf(page, parameters))

export const relative = (path: RawPath): Html => attribute(`./${encodeRaw(path)}`)

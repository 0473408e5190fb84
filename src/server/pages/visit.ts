// What the pages need of whoever hosts them, which is `serve` or `browse`, and what one request for a page consists of.
import {timingSafeEqual} from 'node:crypto'
import {SfaError} from '../../base/error.js'
import {parseCount} from '../../base/units.js'
import {sha256} from '../../compute/hash.js'
import type {RawPath} from '../../format/objects/tree.js'
import {toText} from '../../platform/paths.js'
import type {Repository} from '../../repository/repository.js'
import {decodeRaw} from '../http/addresses.js'
import type {HttpExchange} from '../http/exchange.js'
import type {ContentLinks} from './content-links.js'
import type {Measurements} from './measurements.js'

const MAX_FORM_BYTES = 32 * 1024

export interface Site {
  /** The directory of the pages: empty, or a slash and one segment. */
  base: string
  /** Throws `unauthorized`, with the status 401, for someone who has yet to sign in. */
  viewerOf: (exchange: HttpExchange) => Promise<Viewer>
  links: ContentLinks
  measurements: Measurements
}

/** Whoever is looking at the pages. */
export interface Viewer {
  /** What they may read and change. */
  repository: Repository
  /** Gives that repository to a later request that has no sign-in of its own, or throws if their right has ended. */
  reopen: (exchange: HttpExchange) => Promise<Repository>
  /** What the header says of them. */
  name: string
  /** The secret that their forms carry, and that another site cannot know. Undefined if a bearer token shows who they are. */
  formKey: string | undefined
  /** The flags with which a command reaches the repository. */
  flags: string[]
  /** These only decide which controls to show. The repository decides what is allowed. */
  mayPin: boolean
  isAdmin: boolean
  isSignedIn: boolean
}

/** The parameters of an address or of a form. */
export class Fields {
  readonly #pairs: Array<[RawPath, RawPath]>

  constructor(encoded: string) {
    const decode = (text = ''): RawPath => decodeRaw(text.replaceAll('+', ' '))
    this.#pairs = encoded.split('&').map((pair) => [decode(pair.split('=', 1)[0]), decode(/=(.*)/s.exec(pair)?.[1])])
  }

  /** A parameter's bytes. Undefined if it is absent or empty. */
  raw(name: string): RawPath | undefined {
    return this.#pairs.find(([key, value]) => key === name && value !== '')?.[1]
  }

  all(name: string): string[] {
    return this.#pairs.flatMap(([key, value]) => (key === name && toText(value).trim()) || [])
  }

  /** A parameter that a user may have typed, without the space around it. */
  text(name: string): string | undefined {
    return this.all(name)[0]
  }

  /** A name or a REF from a link, in which space counts. */
  required(name: string): string {
    const value = this.raw(name)
    if (value === undefined)
      throw new SfaError('usage', `This address lacks its "${name}"`, {hint: 'It may have been cut short.'})
    return toText(value)
  }

  count(name: string): number | undefined {
    const text = this.text(name)
    return text === undefined ? undefined : parseCount(text)
  }
}

export interface Visit {
  exchange: HttpExchange
  site: Site
  viewer: Viewer
  repository: Repository
  query: Fields
}

const isSameSecret = (a: string, b: string): boolean =>
  timingSafeEqual(Buffer.from(sha256(Buffer.from(a))), Buffer.from(sha256(Buffer.from(b))))

/** Reads a form, unless the browser says that another site sent it, or it lacks the viewer's key. */
export async function readForm(exchange: HttpExchange, formKey: string | undefined): Promise<Fields> {
  const {'sec-fetch-site': site, origin, host} = exchange.request.headers
  // A browser names the site only over TLS and on loopback.
  const isOwn = site
    ? site === 'same-origin'
    : origin === undefined || (URL.canParse(origin) && new URL(origin).host === host)
  const form = new Fields(Buffer.from(await exchange.body(MAX_FORM_BYTES)).toString('latin1'))
  if (isOwn && (formKey === undefined || isSameSecret(form.text('key') ?? '', formKey))) return form
  throw new SfaError('unauthorized', 'This form did not come from these pages, or from an earlier sign-in', {
    hint: 'Nothing was changed. Load the page again, and repeat what you did.',
  })
}

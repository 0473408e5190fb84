import type {Opened} from '../../artifacts/read/listing.js'
import {hasCode} from '../../base/error.js'
import type {ObjectId} from '../../format/id.js'
import {newLinkSecret} from '../access/link-secret.js'
import type {HttpExchange} from '../http/exchange.js'
import {openShown, type Shown} from './shown.js'
import type {Viewer, Visit} from './visit.js'

const LIFE_MS = 3_600_000
const MOST_LINKS = 20_000

interface ContentLink extends Pick<Viewer, 'reopen'> {
  ref: string
  id: ObjectId
  expiresAt: number
}

/**
 * The links under which pages show stored HTML and images. A stored script can read its own address, so that has a
 * secret of its own: it reaches one version, for an hour, and only while the viewer's right lasts.
 */
export class ContentLinks {
  readonly #links = new Map<string, ContentLink>()

  /** The address of a version's root, relative to a page. */
  addressOf({viewer: {reopen}, site}: Visit, {ref, version: {id}}: Shown): string {
    const secret = newLinkSecret()
    this.#links.set(secret, {reopen, ref, id, expiresAt: Date.now() + LIFE_MS})
    for (const [oldest, {expiresAt}] of this.#links) {
      if (expiresAt > Date.now() && this.#links.size <= MOST_LINKS) break
      this.#links.delete(oldest)
    }
    // The directory of the pages may be a secret too.
    return `${site.base === '' ? '.' : '..'}/content/${secret}/`
  }

  readonly open = async (exchange: HttpExchange, secret: string): Promise<Opened | undefined> => {
    const link = this.#links.get(secret)
    if (!link || link.expiresAt <= Date.now()) return undefined
    try {
      const opened = await openShown(await link.reopen(exchange), link.ref)
      return opened.version.id === link.id ? opened : undefined
    } catch (error) {
      if (hasCode(error, 'unauthorized', 'not-found')) return undefined
      throw error
    }
  }
}

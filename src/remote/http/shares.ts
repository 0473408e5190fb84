import {SfaError} from '../../base/error.js'
import type {Shares} from '../../repository/shares.js'
import type {Connection} from './connection.js'
import {NO_SUCH_ROUTE} from './protocol.js'

/** The share links of a server, for its client. */
export function sharesOver(connection: Connection): Shares {
  const {url} = connection.server
  const explain = (error: unknown): never => {
    if ((error as Error).message !== NO_SUCH_ROUTE) throw error
    throw new SfaError('unsupported-format', `The sfa that serves ${url} is too old for share links`, {
      hint: 'Upgrade sfa on the server.',
    })
  }
  return {
    async create(ref, path, ttl) {
      const {link, ...share} = await connection.call('shares/create', {ref, path, ttl}).catch(explain)
      return {url: `${url}/${link}`, ...share}
    },
    remove: (id) => connection.call('shares/remove', {id}).catch(explain),
    list: () => connection.call('shares/list', {}).catch(explain),
  }
}

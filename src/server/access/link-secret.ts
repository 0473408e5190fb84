import {randomHex} from '../../compute/hash.js'

/** The secret in an address that carries its own right. Redaction knows it by its prefix, wherever it turns up. */
export const newLinkSecret = (id = ''): string => `sfa_link_${id}${randomHex(24)}`

import {openRemote as connect} from '../artifacts/open-remote.js'
import * as sharing from '../artifacts/share.js'
import * as names from '../remote/names.js'
import type {RemoteOptions} from '../remote/open.js'
import type {Repository} from '../repository/repository.js'
import * as tokens from '../server/access/tokens.js'
import type {BrowseOptions} from '../server/browse.js'
import type {ServeOptions} from '../server/serve.js'
import type {StoreOptions} from '../store/options.js'
import {Store} from '../store/store.js'
import {operation, withSfaErrors} from './operation.js'

export type {ShareOptions} from '../artifacts/share.js'
export type {NewShare, Share} from '../repository/shares.js'
export type {Token, TokenOptions} from '../server/access/tokens.js'
export type {BrowseOptions, Browsing} from '../server/browse.js'
export type {LogEntry, RunningServer, ServeOptions} from '../server/serve.js'
export type {RemoteOptions, StoreOptions}

/** Opens the local store. Nothing is created until the first write. */
export const openStore = withSfaErrors((options: StoreOptions = {}): Promise<Repository> =>
  Promise.resolve(new Store(options)),
)

/** Opens a remote by its name or address. It makes no request yet. Every function works on it as on a store. */
export const openRemote = withSfaErrors((remote: string, options?: RemoteOptions) => connect(remote, options))

/** Gives a remote a name, in the user's configuration. */
export const addRemote = withSfaErrors(names.addRemote)
export const removeRemote = withSfaErrors(names.removeRemote)
export const listRemotes = withSfaErrors(() => Promise.resolve({remotes: names.readRemotes()}))

/** Serves a local store over HTTP, to holders of its tokens. */
export const serve = withSfaErrors(async (store: Repository, options?: ServeOptions) =>
  (await import('../server/serve.js')).serve(store, options),
)
/** Serves the web pages for any store or remote, on loopback, under a random address. */
export const browse = withSfaErrors(async (repository: Repository, options?: BrowseOptions) =>
  (await import('../server/browse.js')).browse(repository, options),
)
/** On an sfa server, makes a link that needs no token and reaches only `REF` or `REF:PATH`. */
export const share = operation(sharing.share)
export const unshare = operation(sharing.unshare)
/** Creates an access token. Only this call returns the token itself, since the store keeps just its hash. */
export const createToken = operation(tokens.createToken)
export const listTokens = operation(tokens.listTokens)
export const revokeToken = operation(tokens.revokeToken)

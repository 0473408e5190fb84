// A share link reaches one version, or one path in it, without a token.
import type {RawPath} from '../format/objects/tree.js'

/** A share link, without its secret. */
export interface Share {
  id: string
  name: string
  version: number
  /** Empty for the whole version. */
  path: string
  expiresAt: string
}

export interface NewShare extends Share {
  /** The server keeps only a hash of it. That of a directory ends in `/`. */
  url: string
}

/** The id of the share link whose secret is in `text`. */
export const shareIdIn = (text: string): string | undefined => /sfa_link_([0-9a-f]{12})/.exec(text)?.[1]

/** The share links that one token may make and end. */
export interface Shares {
  /** `ref` is a REF without a path. */
  create(ref: string, path: RawPath, ttl: number): Promise<NewShare>
  remove(id: string): Promise<Share>
  /** The token's own links, or for an admin all. */
  list(): Promise<Share[]>
}

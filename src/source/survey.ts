import type {RawPath} from '../format/tree.js'

export interface Committed {
  /** Git's octal mode: 100644, 100755, 120000 or 160000. */
  mode: string
  oid: string
}

/** What a reader of Git finds. Both readers leave it to `findChanges` to say which suspects have really changed. */
export interface Survey {
  commit: string | null
  /** Every path that may differ from the commit, with what the commit has there. */
  suspects: Map<RawPath, Committed | undefined>
  /** Every path in the index. */
  tracked: () => Iterable<RawPath>
  /** Whether the executable bit means anything on this checkout. */
  fileMode: boolean
  /** Whether a committed file may be absent on purpose, as in a sparse checkout, without the reader knowing which. */
  mayBeSparse?: boolean
  /** Whether Git might convert this content before comparing it, so that its raw hash proves nothing. */
  mayConvert?: (hasCarriageReturn: boolean) => boolean
}

// What `sfa run` records of a phase. Both documents are files of one flat tree, beside what the command printed.
import * as v from 'valibot'
import {countSchema, textsSchema, timeSchema} from '../json.js'

/** Names and their hashes, sorted by name. */
const hashes = v.array(v.tuple([v.string(), v.string()]))

/** All that a phase depends on. Its id is the key by which a result is reused. Paths are from the checkout's top. */
export const descriptionSchema = v.object({
  format: v.literal(1),
  phase: v.string(),
  /** The program alone. `hidden` has a hash of each word. */
  command: textsSchema,
  cwd: v.string(),
  platform: v.string(),
  scope: textsSchema,
  inputs: textsSchema,
  outputs: textsSchema,
  optionalOutputs: textsSchema,
  ignoreEnv: textsSchema,
  pureEnv: v.boolean(),
  /** Without a scope: the outputs' name, the commit, and a hash of the tags that describe it. */
  name: v.optional(v.string()),
  commit: v.optional(v.nullable(v.string())),
  tags: v.optional(v.nullable(v.string())),
  /** A hash of the source and the inputs, which the tree's `files` lists. */
  source: v.string(),
  /** What each needed phase gave. */
  needs: hashes,
  /** What may be short or secret, as `variable NAME`, `file PATH`, `argument N` or `stdin`. The hashes are salted. */
  hidden: hashes,
})

export const resultSchema = v.object({
  format: v.literal(1),
  /** Never 0 for a run that was interrupted. */
  exitCode: countSchema,
  endedAt: timeSchema,
  /** Why it cannot be reused, if it cannot. */
  doubt: v.optional(v.string()),
  /** Whether its checkout was dirty in a way that its key does not cover. A clean checkout then runs the phase again. */
  unclean: v.optional(v.boolean()),
  /** The path of an output whose content the command may have found there. No commit is claimed for such a result. */
  carriedOver: v.optional(v.string()),
  /** Whether the command finished while its stdin was still open and silent. */
  ignoredStdin: v.boolean(),
  /** How many bytes of its stdin the command consumed, if there were any. `all` hides the length of a piped secret. */
  consumedStdin: v.optional(v.union([countSchema, v.literal('all')])),
  /** A digest of each output of another phase that the command could read. It is empty for one that was absent. */
  beside: hashes,
  /** `hidden` again, salted by the signing key instead of the source, so that it can be compared across sources. */
  hiddenByKey: v.object({signer: v.string(), hashes}),
})

/** The file at the top of a save that has what is no file of the command's. It is absent if it would be empty. */
export const MANIFEST = '.sfa-save.json'

export const manifestSchema = v.object({
  /** The step outputs, as a result's file `steps` has them. */
  steps: v.optional(v.string()),
  /** Why a run that continues from the save may not end as an unbroken one would. */
  doubt: v.optional(v.string()),
  /** The path of the checkout, if a link leads into it by that. */
  root: v.optional(v.string()),
})
export type Manifest = v.InferOutput<typeof manifestSchema>

export type Description = v.InferOutput<typeof descriptionSchema>
export type Result = v.InferOutput<typeof resultSchema>
export type Hashes = Description['hidden']

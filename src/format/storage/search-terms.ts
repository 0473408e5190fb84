// The terms by which a store finds versions: each segment of the name, and each label. They are derived from the refs
// and stored nowhere else, since a released server would refuse a new alias, and a released `pin` would drop it.
import * as v from 'valibot'
import type {Ref} from './ref.js'

const AGE = /^age\/(\d{15}-[0-9a-f]{16})$/
const VERSION_KEY = /^(?:version|late)\/(.+)@\d+$/s
const LABELS_KEY = /^label\/(.+)@([0-9a-f]{64})$/s

const versionSchema = v.object({
  record: v.object({labels: v.record(v.string(), v.string())}),
  earlier: v.optional(v.array(v.number())),
})
const labelsSchema = v.object({notes: v.array(v.object({key: v.string(), value: v.nullable(v.string())}))})

/** A version meets a query if it has all the terms of any one of its lists. */
export type Query = ReadonlyArray<readonly string[]>

/** Says that the version with the alias `age/AGE` has a term. */
export interface Posting {
  term: string
  age: string
}

interface Refs {
  ref(key: string): Ref | undefined
  byAlias(alias: string): Ref | undefined
}

export const labelTerm = (key: string, value: string): string => `${key}=${value}`

/** The terms of every name that a glob matches: its literal segments, up to its first brace, class or escape. A
 * final pair of braces, which stands for the names below too, leaves its segment whole. */
export function nameTerms(glob: string): string[] {
  const segments = glob
    .replace(/\{,\/\*\*\}$/, '')
    .replace(/[{[\\].*/s, '*')
    .split('/')
  return segments.filter((segment) => !/^\.?$|[*?]/.test(segment)).map((segment) => `/${segment}`)
}

/** The query for the versions that meet both. */
export const both = (a: Query, b: Query): Query => a.flatMap((some) => b.map((others) => [...some, ...others]))

/** The postings that a ref accounts for. Added labels are in a ref of their own, which may come before its version. */
export function postingsOf(ref: Ref | undefined, refs: Refs): Posting[] {
  if (!ref?.content) return []
  const [, name] = VERSION_KEY.exec(ref.key) ?? []
  if (name !== undefined) {
    const own = Object.entries(valueOf(ref)?.record.labels ?? {}).map(([key, value]) => labelTerm(key, value))
    const added = refs.ref(`label/${name}@${ref.content.roots[0]?.id ?? ''}`)
    return postings(ref, [...nameTerms(name), ...own, ...addedTerms(ref, added)])
  }
  const [, labelled, id] = LABELS_KEY.exec(ref.key) ?? []
  const highest = id === undefined ? undefined : refs.byAlias(`id/${id}`)
  const lower = (valueOf(highest)?.earlier ?? []).flatMap((number) =>
    ['version', 'late'].map((area) => refs.ref(`${area}/${labelled!}@${number}`)),
  )
  return [highest, ...lower].flatMap((version) => postings(version, addedTerms(version, ref)))
}

function valueOf(version: Ref | undefined): v.InferOutput<typeof versionSchema> | undefined {
  const value = version?.content?.value
  return v.is(versionSchema, value) ? value : undefined
}

function addedTerms(version: Ref | undefined, added: Ref | undefined): string[] {
  const value = added?.content?.value
  if (!v.is(labelsSchema, value)) return []
  const own = valueOf(version)?.record.labels ?? {}
  return value.notes.flatMap(({key, value}) => (value === null || Object.hasOwn(own, key) ? [] : labelTerm(key, value)))
}

function postings(version: Ref | undefined, terms: readonly string[]): Posting[] {
  const ages = version?.content?.aliases.flatMap((alias) => AGE.exec(alias)?.[1] ?? []) ?? []
  return ages.flatMap((age) => terms.map((term) => ({term, age})))
}

// Reads and changes the retention rules. expiry.ts and task-expiry.ts apply them.
import * as v from 'valibot'
import {SfaError} from '../../base/error.js'
import {Glob} from '../../base/glob.js'
import {requireCount, requireDuration} from '../../base/units.js'
import {checked, countSchema} from '../../format/json.js'
import {type Control, throwIfAborted} from '../../platform/control.js'
import type {RefReader, Repository, RepositoryReader} from '../../repository/repository.js'
import {updateRefs} from '../../repository/update-refs.js'
import {TASKS} from '../names/holds.js'
import {listVersions} from '../names/read-versions.js'
import {RETENTION} from '../names/ref-kinds.js'

const rulesSchema = v.array(
  v.object({
    glob: v.string(),
    keepLast: v.nullable(countSchema),
    keepFor: v.nullable(countSchema),
    acrossNames: v.optional(v.literal(true)),
  }),
)

export interface RetentionRule {
  /** Matches whole names. One that starts with `task/` matches tasks instead. */
  glob: string
  /** Keeps this many of each name's newest versions. */
  keepLast: number | null
  /** Keeps versions younger than this many milliseconds, or tasks for this long after their end. */
  keepFor: number | null
  /** `keepLast` counts the versions of all matching names together. */
  acrossNames?: true
}

export interface RetentionOptions extends Control {
  keepLast?: number
  keepFor?: number
  acrossNames?: boolean
}

/** No artifact's name starts with `task/`, so such a pattern can mean nothing else. */
const matchesTasks = (glob: string): boolean => new Glob(glob, {stored: true}).prefix.startsWith(TASKS)

/** Earlier releases stored such a pattern with `keepLast` too. That rule applies to nothing. */
export const isForTasks = ({glob, keepLast}: RetentionRule): boolean => keepLast === null && matchesTasks(glob)

export async function readRules(repository: RefReader): Promise<{rules: RetentionRule[]; generation: number}> {
  const ref = await repository.readRef(RETENTION)
  const rules = checked(rulesSchema, ref?.content?.value ?? [], 'The retention rules')
  return {rules, generation: ref?.generation ?? 0}
}

export function warnUnmatched(glob: string, {onWarning}: Control): void {
  onWarning?.(`The retention pattern ${glob} matches no ${matchesTasks(glob) ? 'task' : 'name'}.`)
}

export async function listRetention(repository: RefReader, control: Control = {}): Promise<{rules: RetentionRule[]}> {
  throwIfAborted(control.signal)
  return {rules: (await readRules(repository)).rules}
}

export async function setRetention(
  repository: Repository,
  glob: string,
  options: RetentionOptions,
): Promise<RetentionRule> {
  const {keepLast, keepFor, acrossNames} = options
  const pattern = new Glob(glob)
  requireCount('--keep-last', keepLast, 1)
  requireDuration('--keep-for', keepFor)
  if (matchesTasks(glob)) requireTaskRule(pattern, options)
  if (keepLast === undefined && keepFor === undefined)
    throw new SfaError('usage', 'A rule needs --keep-last, --keep-for or both')
  if (acrossNames && keepLast === undefined) throw new SfaError('usage', '--across-names needs --keep-last')
  const rule = {glob, keepLast: keepLast ?? null, keepFor: keepFor ?? null, ...(acrossNames && {acrossNames})}
  await replaceRule(repository, glob, rule, options)
  if (!(await matchesAnyName(repository, pattern))) warnUnmatched(glob, options)
  return rule
}

function requireTaskRule(pattern: Glob, {keepLast, keepFor, acrossNames}: RetentionOptions): void {
  if (keepLast !== undefined || acrossNames || keepFor === undefined) {
    throw new SfaError('usage', 'A rule for tasks takes --keep-for, and nothing else', {
      hint: `For example: sfa retention set '${pattern.source}' --keep-for 30d`,
    })
  }
  // The first release lets `**/` and an empty alternative swallow the slash before them.
  if (/\*\*\/.*\{/.test(pattern.source) && pattern.matches(TASKS)) {
    throw new SfaError('usage', `An earlier sfa would apply ${pattern.source} to an artifact named "task"`, {
      hint: 'Set one rule for each alternative in the braces.',
    })
  }
}

export async function unsetRetention(
  repository: Repository,
  glob: string,
  control: Control = {},
): Promise<RetentionRule> {
  const previous = await replaceRule(repository, glob, undefined, control)
  if (previous) return previous
  throw new SfaError('not-found', `There is no retention rule for ${glob}`, {
    hint: '`sfa retention list` shows the rules.',
  })
}

/** Returns the rule that there was for `glob`. */
function replaceRule(
  repository: Repository,
  glob: string,
  rule: RetentionRule | undefined,
  control: Control,
): Promise<RetentionRule | undefined> {
  return updateRefs(repository, control, async () => {
    const {rules, generation} = await readRules(repository)
    const result = rules.find((other) => other.glob === glob)
    const value = [...rules.filter((other) => other !== result), ...(rule ? [rule] : [])]
    const change = {key: RETENTION, expect: generation, content: {value, roots: [], aliases: []}}
    return {changes: (rule ?? result) ? [change] : [], result}
  })
}

async function matchesAnyName(repository: RepositoryReader, glob: Glob): Promise<boolean> {
  if (matchesTasks(glob.source)) {
    for await (const {key} of repository.listRefs(glob.prefix)) if (glob.matches(key)) return true
    return false
  }
  for await (const {record} of listVersions(repository, glob.prefix)) if (glob.matches(record.name)) return true
  return false
}

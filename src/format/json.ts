import * as v from 'valibot'
import {corrupt} from './error.js'
import {ID_PATTERN} from './id.js'

export const countSchema = v.pipe(v.number(), v.safeInteger(), v.minValue(0))
export const idSchema = v.pipe(v.string(), v.regex(ID_PATTERN))
export const timeSchema = v.pipe(
  v.string(),
  v.regex(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/),
  v.check((time) => !Number.isNaN(Date.parse(time))),
)

/** Returns `value` itself, not a copy, so that fields added by a later version survive. */
export function checked<T>(schema: v.GenericSchema<T>, value: unknown, what: string): T {
  const result = v.safeParse(schema, value, {abortEarly: true})
  if (result.success) return value as T
  throw corrupt(`${what} is invalid at ${v.getDotPath(result.issues[0]) ?? 'its top level'}`)
}

export function parseJson(bytes: Uint8Array, what: string): unknown {
  try {
    return JSON.parse(new TextDecoder('utf-8', {fatal: true}).decode(bytes))
  } catch {
    throw corrupt(`${what} is not valid JSON`)
  }
}

export function encodeJson(value: unknown): Uint8Array {
  return new TextEncoder().encode(JSON.stringify(value))
}

// The rows of the index that lead from a search term to its versions, newest first.
import {crc32} from 'node:zlib'
import type {Posting, Query} from '../../format/storage/search-terms.js'
import type {Table} from './table.js'

/** The first byte of a posting's key. The term's CRC and the version's age follow, and the value is empty. */
const POSTING = 'l'
const AGE_OFFSET = 5
const NOTHING = Buffer.alloc(0)

function keyOf({term, age}: Posting): Buffer {
  const key = Buffer.alloc(AGE_OFFSET + 16).fill(POSTING, 0, 1)
  key.writeUInt32BE(crc32(term), 1)
  key.write(`0${age.replace('-', '')}`, AGE_OFFSET, 'hex')
  return key
}

const ageIn = (key: Buffer): string => key.toString('hex', AGE_OFFSET).replace(/^0(\d{15})/, '$1-')

/** Replaces the postings of one ref, and returns by how many rows the table has grown. */
export function replacePostings(table: Table, before: readonly Posting[], after: readonly Posting[]): number {
  const [had, has] = [before, after].map((postings) => new Set(postings.map((each) => keyOf(each).toString('latin1'))))
  for (const key of had!) if (!has!.has(key)) table.remove(Buffer.from(key, 'latin1'))
  for (const key of has!) if (!had!.has(key)) table.put(Buffer.from(key, 'latin1'), NOTHING)
  return has!.size - had!.size
}

/**
 * One step of a search: the first age after `after` that could meet the query, and whether it has the terms. A list of
 * terms skips to the furthest of their next postings, so a common term beside a rare one costs little.
 */
export function nextCandidate(table: Table, query: Query, after: string): {age: string; hasTerms: boolean} | undefined {
  const next = (term: string): string | undefined => {
    const start = Buffer.concat([keyOf({term, age: after}), Buffer.of(0)])
    const [row] = table.range(start, Buffer.concat([start.subarray(0, AGE_OFFSET), Buffer.of(255)]), 1)
    return row && ageIn(row[0])
  }
  // `sort` puts undefined last.
  const [age] = query.map((terms) => terms.map(next).sort().at(-1)).sort()
  if (age === undefined) return undefined
  return {age, hasTerms: query.some((terms) => terms.every((term) => table.get(keyOf({term, age}))))}
}

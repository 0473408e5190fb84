import {MASK} from './secret-forms.js'
import {findTokens} from './secret-shapes.js'

/** Masks what has the shape of a token. Unlike a `Redactor` it reads no setting, and is cheap enough for every string of a page. */
export function maskTokens(text: string): string {
  // Every token has a word this long, and most strings have none.
  if (!/[\w-]{11}/.test(text)) return text
  const spans = [...findTokens(text)].sort(([a], [b]) => b - a)
  return spans.reduce((masked, [start, end]) => masked.slice(0, start) + MASK + masked.slice(end), text)
}

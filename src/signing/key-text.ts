import {readFileSync} from 'node:fs'
import {SfaError} from '../format/error.js'
import {type PublicKey, requirePublicKeys} from '../format/public-key.js'
import {ifPresent} from '../repository/disk.js'

/** A text file without its BOM, or undefined if there is none. */
export function readText(path: string): string | undefined {
  const bytes = ifPresent(() => readFileSync(path))
  if (bytes?.includes(0)) throw new SfaError('usage', `${path} is not UTF-8 text; it may have been saved as UTF-16`)
  return bytes && new TextDecoder().decode(bytes)
}

/**
 * Keys given as themselves or as a file's path. CI settings often turn line breaks into `\n`. No error quotes `given`,
 * because a mangled key looks like a path.
 */
export function keyText(given: string, what: string): string {
  if (/-----BEGIN |ssh-\w+ /.test(given)) return given.replace(/\\[rn]/g, '\n')
  try {
    const text = readText(given.trim())
    if (text !== undefined) return text
  } catch (error) {
    if (error instanceof SfaError) throw error
  }
  throw new SfaError('usage', `${what} is neither a key nor the path of a readable file`)
}

export function readPublicKeys(given: string, what: string): PublicKey[] {
  return requirePublicKeys(keyText(given, what).replace(/^\s*#.*/gm, ''), what)
}

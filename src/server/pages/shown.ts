// Opens the version that an address names.
import {parseRef, resolve} from '../../artifacts/names/resolve.js'
import {labelOf} from '../../artifacts/names/version-ref.js'
import {checkSigned} from '../../artifacts/notes/require-signed.js'
import {type Opened, openVersion} from '../../artifacts/read/listing.js'
import {SfaError} from '../../base/error.js'
import type {RawPath} from '../../format/objects/tree.js'
import type {Repository} from '../../repository/repository.js'
import type {Parameters} from './html.js'
import type {Visit} from './visit.js'

/** What a page shows, and the REF by which its links lead to the same version. */
export interface Shown extends Opened {
  ref: string
}

/** A bare name moves on, so links use the number. A pin stays as it is, since a token may read the pin alone. */
export async function openShown(repository: Repository, given: string, path?: RawPath): Promise<Shown> {
  const parsed = parseRef(given)
  const version = await resolve(repository, parsed)
  const ref = parsed.selector.by === 'pin' ? parsed.text : labelOf(version)
  return {...(await openVersion(repository, version, path ?? parsed.path)), ref}
}

/** The parameters with which a download or a form names what the page showed. The id tells if a pin has moved since. */
export const asShown = ({ref, path, version}: Shown): Parameters => ({
  ref,
  path,
  id: ref === labelOf(version) ? undefined : version.id,
})

/** Opens what `asShown` has named. */
export async function openAsShown({repository, query}: Visit): Promise<Shown> {
  const shown = await openShown(repository, query.required('ref'), query.raw('path'))
  if ((query.text('id') ?? shown.version.id) === shown.version.id) return shown
  throw new SfaError('conflict', `${shown.ref} has moved to ${labelOf(shown.version)} since that page was loaded`)
}

/** Whatever hands over a file's bytes obeys this machine's rules on signatures, as `pull` does. */
export async function requireDeliverable(repository: Repository, {version, ref}: Shown): Promise<void> {
  await checkSigned(repository, version, parseRef(ref), {})
}

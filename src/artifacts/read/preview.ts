import type {Link} from '../../format/id.js'
import {streamObjects} from '../../objects/read-objects.js'
import {type Control, Meter} from '../../platform/control.js'
import {sourceOf} from '../../preview/chunks.js'
import {type Preview, previewOf, type WindowOptions} from '../../preview/preview.js'
import {readInOnePass} from '../../preview/read-range.js'
import type {Objects} from '../../repository/objects.js'
import {type RepositoryReader} from '../../repository/repository.js'
import {identify, type VersionId} from '../names/version-ref.js'
import {openForDelivery, requireFile} from './listing.js'

export interface PreviewOptions extends WindowOptions, Control {
  /** Reads the whole file in a store too, as is always done on a remote. */
  verify?: 'full'
}

export interface PreviewResult extends VersionId, Preview {
  /** Of the whole file. */
  sha256: string
  /** Always true: the part is verified to belong to the file. */
  verified: boolean
}

/** Reads a part of one stored file as text that is safe to show. */
export async function preview(
  repository: RepositoryReader,
  ref: string,
  options: PreviewOptions = {},
): Promise<PreviewResult> {
  const opened = await openForDelivery(repository, ref, {})
  requireFile(opened)
  const {objects, node} = opened
  // Only a store's chunk lists were verified when they came in.
  const wholeFile = options.verify === 'full' || !repository.traits.isTrusted
  const shown = wholeFile
    ? await fromWholeFile(objects, node, options)
    : await previewOf(await sourceOf(objects, node, true, options), options)
  return {...identify(opened.version), sha256: node.id, verified: true, ...shown}
}

/** Takes the preview from one pass that hashes all of the file. Nothing less verifies a remote's chunk list. */
async function fromWholeFile(objects: Objects, file: Link, options: PreviewOptions): Promise<Preview> {
  const meter = new Meter(options, 'verifying', 'bytes', file.size)
  const pieces = (async function* () {
    for await (const {bytes} of streamObjects(objects, [file])) {
      await meter.advance(bytes.length)
      yield bytes
    }
  })()
  const shown = await previewOf({size: file.size, read: readInOnePass(pieces)}, options)
  while (!(await pieces.next()).done);
  return shown
}

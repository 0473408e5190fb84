import {lstatSync, readdirSync, statSync} from 'node:fs'
import type {RawPath} from '../format/tree.js'
import {type Control, Meter} from '../repository/control.js'
import {ifPresent} from '../repository/disk.js'
import {joinRaw, onDisk} from '../repository/paths.js'
import {type Content, hashContent, typeOf} from './content.js'

/**
 * The files at and below `paths`, ignored by Git or not. A path that is itself a link counts by what it points to;
 * links further down count by their text. One that does not exist adds nothing.
 */
export async function readInputs(
  root: RawPath,
  paths: readonly RawPath[],
  skip: (path: RawPath) => boolean,
  control: Control,
): Promise<Map<RawPath, Content>> {
  const contents = new Map<RawPath, Content>()
  const meter = new Meter(control, 'identifying', 'bytes')
  const visit = async (path: RawPath, named: boolean): Promise<void> => {
    const absolute = joinRaw(root, path)
    const stats = ifPresent(() => (named ? statSync : lstatSync)(onDisk(absolute)))
    if (stats?.isDirectory()) {
      const children = readdirSync(onDisk(absolute), 'latin1').filter((name) => name !== '.git')
      for (const child of children.map((name) => joinRaw(path, name))) if (!skip(child)) await visit(child, false)
    } else if ((stats?.isFile() || stats?.isSymbolicLink()) && (named || !contents.has(path))) {
      contents.set(path, {type: typeOf(stats), id: hashContent(absolute, stats).id})
      await meter.advance(stats.size)
    }
  }
  for (const path of paths) await visit(path, true)
  return contents
}

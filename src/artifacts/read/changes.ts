// Compares two directories by their trees alone. Equal trees are skipped, so the cost is that of the change.
import type {ObjectId} from '../../format/id.js'
import {decodeTree, type Node, type RawPath, type TreeEntry} from '../../format/objects/tree.js'
import {readObjects} from '../../objects/read-objects.js'
import {joinRaw} from '../../platform/paths.js'
import {batches} from '../../platform/pipeline.js'
import type {Objects} from '../../repository/objects.js'
import type {Opened} from './listing.js'

const TREES_AT_A_TIME = 32

/** A file, a link or an empty directory that differs. It lacks the side on which it is absent. */
export interface Change {
  path: RawPath
  before: Node | undefined
  after: Node | undefined
}

/**
 * The changes from one opened path to another, in the order of their paths, and with `cursor` those after that path. Of
 * the permissions, trees know only whether a file is executable.
 */
export function changesBetween(from: Opened, to: Opened, cursor?: RawPath): AsyncGenerator<Change> {
  const rest = cursor === undefined ? undefined : ['', ...(cursor === '' ? [] : cursor.split('/'))]
  return walk([from.objects, to.objects], '', [{...from.node, name: ''}], [{...to.node, name: ''}], rest)
}

const isDirectory = (node: Node | undefined): node is Node & {type: 'directory'} => node?.type === 'directory'

async function* walk(
  sources: [Objects, Objects],
  parent: RawPath,
  old: readonly TreeEntry[],
  current: readonly TreeEntry[],
  [first, ...rest]: readonly RawPath[] = [],
): AsyncGenerator<Change> {
  for (const batch of batches(differing(old, current, first ?? ''), TREES_AT_A_TIME)) {
    const [oldTrees, trees] = await Promise.all([
      readTrees(
        sources[0],
        batch.map(({before}) => before),
      ),
      readTrees(
        sources[1],
        batch.map(({after}) => after),
      ),
    ])
    for (const {path: name, before, after} of batch) {
      const path = joinRaw(parent, name)
      const [had, has] = [isDirectory(before) ? oldTrees(before.id) : [], isDirectory(after) ? trees(after.id) : []]
      const isInBoth = isDirectory(before) && isDirectory(after)
      const leaves = {before: had.length > 0 ? undefined : before, after: has.length > 0 ? undefined : after}
      if (name !== first && !isInBoth && (leaves.before ?? leaves.after)) yield {path, ...leaves}
      if (had.length + has.length > 0) yield* walk(sources, path, had, has, name === first ? rest : [])
    }
  }
}

async function readTrees(
  objects: Objects,
  nodes: ReadonlyArray<Node | undefined>,
): Promise<(id: ObjectId) => TreeEntry[]> {
  const found = await readObjects(objects, nodes.filter(isDirectory))
  return (id) => decodeTree(found.get(id)!)
}

/** Merges two sorted listings, and yields the names from `start` on that differ. */
function* differing(old: readonly TreeEntry[], current: readonly TreeEntry[], start: RawPath): Generator<Change> {
  for (let i = 0, j = 0; i < old.length || j < current.length;) {
    const [a, b] = [old[i], current[j]]
    const path = !b || (a && a.name < b.name) ? a!.name : b.name
    const [before, after] = [a?.name === path ? old[i++] : undefined, b?.name === path ? current[j++] : undefined]
    if (path >= start && (before?.id !== after?.id || before?.type !== after?.type)) yield {path, before, after}
  }
}

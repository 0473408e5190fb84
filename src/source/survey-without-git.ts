import fs from 'node:fs'
import {join, resolve} from 'node:path'
import ignore from 'ignore'
import * as isomorphic from 'isomorphic-git'
import {hasCode} from '../format/error.js'
import type {RawPath} from '../format/tree.js'
import {ifPresent} from '../repository/disk.js'
import {joinRaw, onDisk, toRaw, toText} from '../repository/paths.js'
import type {Survey} from './survey.js'

const read = (path: string | Buffer): string => ifPresent(() => fs.readFileSync(path, 'utf8')) ?? ''

/** The checkout's own Git directory, and the one that it shares if it is a linked worktree. */
export function gitDirectories(root: string): {own: string; common: string} {
  const dotGit = join(root, '.git')
  const own = fs.statSync(dotGit).isDirectory()
    ? dotGit
    : resolve(
        root,
        read(dotGit)
          .replace(/^gitdir:/, '')
          .trim(),
      )
  return {own, common: resolve(own, read(join(own, 'commondir')).trim())}
}

/**
 * Makes every tracked file a suspect: isomorphic-git compares times only to the second, and would miss a quick edit.
 * Throws for a repository that it cannot read.
 */
export async function surveyWithoutGit(root: string): Promise<Survey> {
  const {own, common: gitdir} = gitDirectories(root)
  const config = read(join(gitdir, 'config'))
  if (/^\s*(objectformat|refstorage|sparsecheckout|splitindex)\s*=\s*(?!\s|false|sha1|files)/im.test(config))
    throw new Error('unsupported repository')
  const commit = await readHead(gitdir, read(join(own, 'HEAD')).trim())
  const cache = {}
  const indexed = (await isomorphic.listFiles({fs, gitdir: own, cache})).map(toRaw)
  const survey: Survey = {
    commit,
    suspects: new Map(indexed.map((path) => [path, undefined])),
    tracked: () => indexed,
    fileMode: !/^\s*filemode\s*=\s*false/im.test(config),
  }
  const addTree = async (oid: string, directory: RawPath): Promise<void> => {
    for (const entry of (await isomorphic.readTree({fs, gitdir, oid, cache})).tree) {
      if (entry.path.includes('\ufffd')) throw new Error('a name is not UTF-8')
      const path = joinRaw(directory, toRaw(entry.path))
      if (entry.type === 'tree') await addTree(entry.oid, path)
      else survey.suspects.set(path, {mode: entry.mode, oid: entry.oid})
    }
  }
  if (commit !== null) await addTree(commit, '')
  addUntracked(toRaw(root), '', [rules('', read(join(gitdir, 'info/exclude')))], survey)

  const attributeFiles = [...survey.suspects.keys()].filter((path) => /(^|\/)\.gitattributes$/.test(path))
  const attributes = [
    join(gitdir, 'info/attributes'),
    ...attributeFiles.map((path) => onDisk(joinRaw(toRaw(root), path))),
  ]
    .map(read)
    .join('\n')
  const filters = /\s(filter=|ident\b|working-tree-encoding=)/.test(attributes)
  const lineEnds = /\s(text|eol|crlf)\b/.test(attributes) || /^\s*autocrlf\s*=\s*(true|input)/im.test(config)
  return {...survey, mayConvert: (hasCarriageReturn) => filters || (lineEnds && hasCarriageReturn)}
}

async function readHead(gitdir: string, head: string): Promise<string | null> {
  if (/^[0-9a-f]{40}$/.test(head)) return head
  if (!head.startsWith('ref: ')) throw new Error('HEAD is unreadable')
  return isomorphic.resolveRef({fs, gitdir, ref: head.slice('ref: '.length)}).catch((error: unknown) => {
    if (!hasCode(error, 'NotFoundError')) throw error
    return null
  })
}

interface Rules {
  directory: RawPath
  patterns: ignore.Ignore
}

/** Not isomorphic-git's own check, which ignores letter case and would hide `BUILD` behind `build`. */
const rules = (directory: RawPath, text: string): Rules => ({
  directory,
  patterns: ignore({ignorecase: false, allowRelativePaths: true}).add(text),
})

function isIgnored(path: RawPath, stack: readonly Rules[]): boolean {
  for (const {directory, patterns} of stack.toReversed()) {
    const {ignored, unignored} = patterns.test(toText(path.slice(directory.length).replace(/^\//, '')))
    if (ignored || unignored) return ignored
  }
  return false
}

function addUntracked(root: RawPath, directory: RawPath, outer: readonly Rules[], survey: Survey): void {
  const absolute = joinRaw(root, directory)
  const stack = [...outer, rules(directory, read(onDisk(joinRaw(absolute, '.gitignore'))))]
  for (const name of fs.readdirSync(onDisk(absolute), 'latin1')) {
    const path = joinRaw(directory, name)
    const isDirectory = fs.lstatSync(onDisk(joinRaw(root, path))).isDirectory()
    if (
      name === '.git' ||
      (survey.suspects.has(path) && !isDirectory) ||
      isIgnored(isDirectory ? `${path}/` : path, stack)
    )
      continue
    if (isDirectory && !fs.existsSync(onDisk(joinRaw(root, `${path}/.git`)))) addUntracked(root, path, stack, survey)
    else if (!survey.suspects.has(path)) survey.suspects.set(path, undefined)
  }
}

import {readFileSync} from 'node:fs'
import {resolve} from 'node:path'
import * as v from 'valibot'
import {SfaError} from '../format/error.js'
import {changeConfig} from '../repository/config.js'
import {ifPresent} from '../repository/disk.js'
import {configPath} from '../repository/places.js'

const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/
const FORMS =
  'A remote is a name from `sfa remote add`, a directory starting /, ./ or ../, s3://bucket/prefix, or an http(s) URL.'

export interface NamedRemote {
  name: string
  url: string
}

export const isRemoteName = (text: string): boolean => NAME.test(text)

/** The one spelling of a remote's address, valid from any working directory. Errors never quote a URL: it may hold a password. */
export function canonicalUrl(given: string): string {
  if (/^(\/|\.\.?(\/|$))/.test(given)) return resolve(given)
  const bucket = /^s3:\/\/([a-z0-9][\w.-]*)((?:\/[^/]+)*)\/*$/i.exec(given)
  if (bucket && !/\/\.\.?(\/|$)/.test(bucket[2]!)) return `s3://${bucket[1]!}${bucket[2]!}`
  const url = /^https?:\/\//i.test(given) && URL.canParse(given) ? new URL(given) : undefined
  if (!url) throw new SfaError('usage', `${/[@?]/.test(given) ? 'That' : `"${given}"`} is not a remote`, {hint: FORMS})
  if (url.username || url.password || url.search || url.hash) {
    throw new SfaError('usage', "A remote's URL may hold no credentials, query or fragment", {
      hint: 'Put the token in SFA_TOKEN.',
    })
  }
  return url.href.replace(/\/+$/, '')
}

/** The address of a name or of a URL. */
export function addressOf(remote: string): string {
  if (!isRemoteName(remote)) return canonicalUrl(remote)
  const found = readRemotes().find(({name}) => name === remote)
  if (!found) throw new SfaError('usage', `There is no remote named "${remote}"`, {hint: FORMS})
  return canonicalUrl(found.url)
}

export function readRemotes(): NamedRemote[] {
  const path = configPath('remotes.json')
  const text = new TextDecoder().decode(ifPresent(() => readFileSync(path))).trim() || '{}'
  const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), v.record(v.string(), v.string())), text)
  if (parsed.success) return Object.entries(parsed.output).map(([name, url]) => ({name, url}))
  throw new SfaError('usage', `${path} must be a JSON object of names and URLs, in UTF-8`)
}

export async function addRemote(name: string, url: string): Promise<NamedRemote> {
  if (!isRemoteName(name) || ['constructor', 'prototype'].includes(name)) {
    throw new SfaError('usage', "A remote's name is up to 64 letters, digits, dots, dashes and underscores")
  }
  const added = {name, url: canonicalUrl(url)}
  await changeRemotes((remotes) => {
    const existing = remotes.find((remote) => remote.name === name)
    if (!existing) return [...remotes, added]
    if (existing.url === added.url) return remotes
    throw new SfaError('conflict', `The remote ${name} is already ${existing.url}`, {
      hint: `Run \`sfa remote remove ${name}\` first.`,
    })
  })
  return added
}

export async function removeRemote(name: string): Promise<NamedRemote> {
  const removed = readRemotes().find((remote) => remote.name === name)
  if (!removed)
    throw new SfaError('not-found', `There is no remote named "${name}"`, {hint: '`sfa remote list` shows them.'})
  await changeRemotes((remotes) => remotes.filter((remote) => remote.name !== name))
  return removed
}

function changeRemotes(change: (remotes: NamedRemote[]) => NamedRemote[]): Promise<void> {
  return changeConfig('remotes.json', () => {
    const remotes = Object.fromEntries(change(readRemotes()).map(({name, url}) => [name, url]))
    return `${JSON.stringify(remotes, undefined, 2)}\n`
  })
}

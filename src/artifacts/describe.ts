import type {Repository} from '../repository/repository.js'
import {pinsOf} from './pins.js'
import type {Version, VersionValue} from './versions.js'

/** One version of a name. */
export interface VersionId {
  /** Names this artifact's record, as a commit hash does. */
  id: string
  name: string
  version: number
}

export interface Artifact extends VersionId {
  /** Names the content alone. For a single file it is the file's SHA-256. */
  digest: string
  type: 'file' | 'directory'
  /** Regular files and symbolic links. */
  files: number
  /** The sum of the regular files' sizes. */
  bytes: number
  createdAt: string
  /** When its ttl ends. A pin outranks it. */
  expiresAt: string | null
  state: 'stored'
  pins: string[]
  labels: Record<string, string>
  owner: string | null
  worker: string | null
  task: string | null
  kind: string | null
}

export function identify({id, record, version}: Version): VersionId {
  return {id, name: record.name, version}
}

export const hasExpired = ({expiresAt}: VersionValue, now: number): boolean =>
  expiresAt !== null && Date.parse(expiresAt) <= now

export async function describe(repository: Repository, version: Version): Promise<Artifact> {
  const {record} = version
  return {
    ...identify(version),
    digest: record.root.id,
    type: record.root.type === 'directory' ? 'directory' : 'file',
    files: record.files,
    bytes: record.bytes,
    createdAt: record.createdAt,
    expiresAt: version.expiresAt,
    state: 'stored',
    pins: await pinsOf(repository, version),
    labels: record.labels,
    owner: record.owner ?? null,
    worker: record.worker ?? null,
    task: record.task ?? null,
    kind: record.kind ?? null,
  }
}

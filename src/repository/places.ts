import {existsSync} from 'node:fs'
import {join, resolve} from 'node:path'
import envPaths from 'env-paths'

/** An environment variable. CI systems set unused ones to the empty string, so that counts as unset. */
export function setting(name: string): string | undefined {
  const value = process.env[name]
  return value === '' ? undefined : value
}

export function defaultStorePath(): string {
  return setting('SFA_STORE') ?? join(envPaths('sfa', {suffix: ''}).data, 'store')
}

/** The file that a signing key is in, if it is given as a path. */
export function signingKeyFile(given = setting('SFA_SIGNING_KEY')): string[] {
  return given !== undefined && existsSync(given.trim()) ? [given.trim()] : []
}

export function configPath(...parts: string[]): string {
  return resolve(setting('SFA_CONFIG_DIR') ?? envPaths('sfa', {suffix: ''}).config, ...parts)
}

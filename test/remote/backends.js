import {hash} from 'node:crypto'
import {SfaError} from 'sfa'

/** A backend that is quick enough for thousands of schedules, with a clock that tests can move. */
export class MemoryBackend {
  location = 'memory'
  now = Date.now()

  constructor(original, page = original?.page ?? 50) {
    this.page = page
    this.files = new Map(original?.files)
  }

  keys(prefix = '') {
    return [...this.files.keys()].filter((key) => key.startsWith(prefix)).sort()
  }

  async read(key, limit) {
    const file = this.files.get(key)
    if (file?.bytes.length > limit) throw new SfaError('corrupt', `${key} is too large`)
    return file && {bytes: Buffer.from(file.bytes), tag: file.tag}
  }

  async readRange(key, {offset, length, onRevision}) {
    const file = this.files.get(key)
    if (file) onRevision?.(file.tag)
    return file && Buffer.from(file.bytes.subarray(offset, offset + length))
  }

  async write(key, bytes) {
    this.files.set(key, {bytes: Buffer.from(bytes), tag: `"${hash('md5', bytes)}"`, modified: this.now})
  }

  async swap(key, expected, bytes) {
    if (this.files.get(key)?.tag !== expected) return false
    await this.write(key, bytes)
    return true
  }

  async list(prefix, after = '') {
    const keys = this.keys(prefix).filter((key) => key > after)
    const describe = (key) => {
      const {bytes, modified, tag} = this.files.get(key)
      return {key, size: bytes.length, modified, tag}
    }
    return {files: keys.slice(0, this.page).map(describe), more: keys.length > this.page}
  }

  async remove(keys) {
    for (const key of keys) this.files.delete(key)
  }

  async probe() {
    return {verifiesUploads: true}
  }

  async clockOffset() {}

  async close() {}
}

export const unavailable = () => new SfaError('unavailable', 'The connection failed')

/** Passes each request to `handle(request, send)`. Its `step` is the method and the area, as in `write packs`. */
export function intercept(backend, handle) {
  const wrapped = {location: backend.location}
  for (const method of ['probe', 'clockOffset', 'close']) wrapped[method] = (...args) => backend[method](...args)
  for (const method of ['read', 'readRange', 'write', 'swap', 'list', 'remove']) {
    wrapped[method] = async (...args) => {
      const key = [args[0]].flat()[0] ?? ''
      const verb = method === 'readRange' && args[1].length === 1 ? 'confirm' : method
      return handle(
        {method, key, args, step: `${verb} ${key.startsWith('refs/head/') ? 'heads' : key.split('/')[0]}`},
        () => backend[method](...args),
      )
    }
  }
  return wrapped
}

/** Appends each request to `log`. */
export const recording = (backend, log) => intercept(backend, (request, send) => (log.push(request), send()))

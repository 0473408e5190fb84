import {SfaError} from 'sfa'

const PAGE = 50

/** A backend that is quick enough for thousands of schedules, with a clock that tests can move. */
export class MemoryBackend {
  location = 'memory'
  now = Date.now()
  #writes = 0

  constructor(original) {
    this.files = new Map(original?.files)
    this.#writes = original ? original.#writes : 0
  }

  keys(prefix = '') {
    return [...this.files.keys()].filter((key) => key.startsWith(prefix)).sort()
  }

  async read(key, limit) {
    const file = this.files.get(key)
    if (file?.bytes.length > limit) throw new SfaError('corrupt', `${key} is too large`)
    return file && {bytes: Buffer.from(file.bytes), tag: file.tag}
  }

  async readRange(key, {offset, length}) {
    const file = this.files.get(key)
    return file && Buffer.from(file.bytes.subarray(offset, offset + length))
  }

  async write(key, bytes) {
    this.files.set(key, {bytes: Buffer.from(bytes), tag: String(++this.#writes), modified: this.now})
  }

  async swap(key, expected, bytes) {
    if (this.files.get(key)?.tag !== expected) return false
    await this.write(key, bytes)
    return true
  }

  async list(prefix, after = '') {
    const keys = this.keys(prefix).filter((key) => key > after)
    const describe = (key) => ({key, size: this.files.get(key).bytes.length, modified: this.files.get(key).modified})
    return {files: keys.slice(0, PAGE).map(describe), more: keys.length > PAGE}
  }

  async remove(keys) {
    for (const key of keys) this.files.delete(key)
  }

  async close() {}
}

export const unavailable = () => new SfaError('unavailable', 'The connection failed')

/** Passes each request to `handle(request, send)`. Its `step` is the method and the area, as in `write packs`. */
export function intercept(backend, handle) {
  const wrapped = {location: backend.location, close: () => backend.close()}
  for (const method of ['read', 'readRange', 'write', 'swap', 'list', 'remove']) {
    wrapped[method] = async (...args) => {
      const key = [args[0]].flat()[0] ?? ''
      const verb = method === 'readRange' && args[1].length === 1 ? 'confirm' : method
      return handle({method, key, args, step: `${verb} ${key.split('/')[0]}`}, () => backend[method](...args))
    }
  }
  return wrapped
}

/** Appends each request to `log`. */
export const recording = (backend, log) => intercept(backend, (request, send) => (log.push(request), send()))

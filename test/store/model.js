/** What a store should hold, with no bytes, packs or index. A method returns an error code where the store refuses. */
export class Model {
  /** Oldest first. */
  versions = []
  pins = new Map()
  rules = new Map()
  #highest = new Map()

  push(name, files, expiresAt) {
    const number = (this.#highest.get(name) ?? 0) + 1
    this.#highest.set(name, number)
    this.versions.push({ref: `${name}@${number}`, name, files, expiresAt})
  }

  labelsOf(version) {
    return [...this.pins.keys()].filter((label) => this.pins.get(label) === version).sort()
  }

  pin(version, label, force) {
    if (!force && (this.pins.get(label) ?? version) !== version) return 'conflict'
    this.pins.set(label, version)
  }

  unpin(label) {
    if (!this.pins.delete(label)) return 'not-found'
  }

  remove(version) {
    if (this.labelsOf(version).length > 0) return 'pinned'
    this.versions = this.versions.filter((other) => other !== version)
  }

  unsetRule(glob) {
    if (!this.rules.delete(glob)) return 'not-found'
  }

  gc(now) {
    const pinned = new Set(this.pins.values())
    const unexpired = this.versions.filter((version) => pinned.has(version) || !(version.expiresAt <= now))
    this.versions = unexpired.filter((version, i) => {
      const counts = [this.rules.get(version.name), this.rules.get('**')].filter(Boolean)
      const newer = unexpired.slice(i + 1).filter(({name}) => name === version.name).length
      return pinned.has(version) || version.expiresAt || counts.length === 0 || newer < Math.max(...counts)
    })
  }
}

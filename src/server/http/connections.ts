import type {Socket} from 'node:net'
import {processLimit} from '../../platform/system/proc.js'

const MAX_CONNECTIONS = 2048
/** The descriptors that Node and the store need for themselves. */
const OWN_DESCRIPTORS = 64

/** With TLS, a request's socket is another object than the one that was accepted. */
const keyOf = ({remoteAddress = '', remotePort = 0}: Socket): string => `${remoteAddress} ${remotePort}`

/** Keeps connections within what the process can open. When there are too many, the one that was idle longest is closed. */
export class Connections {
  /** Half of the descriptors are left for the files that requests open. */
  readonly limit = Math.max(
    8,
    Math.min(MAX_CONNECTIONS, Math.floor((processLimit('open files') - OWN_DESCRIPTORS) / 2)),
  )
  /** How many requests are under way. */
  active = 0
  readonly #open = new Map<string, Socket>()
  readonly #idle = new Set<Socket>()

  get count(): number {
    return this.#open.size
  }

  /** Whether further requests are to be refused. That leaves room for the connections on which to tell them so. */
  get isFull(): boolean {
    return this.active > 0.75 * this.limit
  }

  accept(socket: Socket): void {
    const key = keyOf(socket)
    const forget = (): void => {
      this.#idle.delete(socket)
      if (this.#open.get(key) === socket) this.#open.delete(key)
    }
    this.#open.set(key, socket)
    this.#idle.add(socket.once('close', forget))
    if (this.#open.size <= this.limit) return
    const [oldest] = this.#idle
    this.#idle.delete(oldest!)
    this.#open.delete(keyOf(oldest!))
    oldest!.destroy()
  }

  /** Notes that a request has begun, and returns the function to call at its end. */
  use(requestSocket: Socket): () => void {
    const socket = this.#open.get(keyOf(requestSocket))
    this.active++
    if (socket) this.#idle.delete(socket)
    return () => {
      this.active--
      if (socket && !socket.destroyed) this.#idle.add(socket)
    }
  }
}

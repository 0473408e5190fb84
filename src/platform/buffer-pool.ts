type Memory = new (size: number) => ArrayBufferLike

/** Reusable buffers, by default such that threads can share them. Fresh ones would cost page faults, and linger until a collection. */
export class BufferPool {
  readonly size: number
  readonly #memory: Memory
  readonly #free: ArrayBufferLike[] = []

  constructor(size: number, memory: Memory = SharedArrayBuffer) {
    this.#memory = memory
    this.size = size
  }

  take(): Uint8Array {
    return new Uint8Array(this.#free.pop() ?? new this.#memory(this.size))
  }

  /** Takes back the buffer that `view` is a part of. */
  release(view: Uint8Array): void {
    if (view.buffer.byteLength === this.size) this.#free.push(view.buffer)
  }
}

/** Copies with `fill`, which is a memcpy. `set` copies unaligned shared memory a byte at a time, five times slower. */
export function copyBytes(from: Uint8Array, to: Uint8Array, offset = 0): void {
  if (from.length < 512) to.set(from, offset)
  else Buffer.from(to.buffer, to.byteOffset + offset, from.length).fill(from)
}

let closedPort: InstanceType<typeof MessageChannel>['port1'] | undefined

/**
 * Frees a buffer at once, and leaves its views empty. Node 20 has no `ArrayBuffer.transfer`, but a buffer that is sent
 * through a closed port is taken from the sender and dropped.
 */
export function freeBuffer(buffer: ArrayBuffer): void {
  if (!closedPort) (closedPort = new MessageChannel().port1).close()
  closedPort.postMessage(undefined, [buffer])
}

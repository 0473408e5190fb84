import {corrupt, type SfaError, unsupported} from '../base/error.js'

const HEX_DIGITS = Array.from('0123456789abcdef', (digit) => digit.charCodeAt(0))
const nibble = (code: number): number => (code & 15) + (code >> 6) * 9

/** Builds a binary encoding. Integers are unsigned: LEB128 for `varint`, little-endian for `u32`. */
export class ByteWriter {
  #bytes: Uint8Array
  #length = 0

  /** Takes the first capacity, or a buffer to start in. */
  constructor(room: number | Uint8Array = 64) {
    this.#bytes = typeof room === 'number' ? new Uint8Array(room) : room
  }

  /** Four ASCII letters and the version, which is 1 for every encoding so far. */
  header(magic: string, version = 1): this {
    return this.latin1(magic).u8(version)
  }

  u8(value: number): this {
    const at = this.#reserve(1)
    this.#bytes[at] = value
    return this
  }

  u32(value: number): this {
    for (let shift = 0; shift < 32; shift += 8) this.u8(value >>> shift)
    return this
  }

  varint(value: number): this {
    for (; value >= 128; value = Math.floor(value / 128)) this.u8((value % 128) + 128)
    return this.u8(value)
  }

  hex(digits: string): this {
    let at = this.#reserve(digits.length / 2)
    const bytes = this.#bytes
    for (let i = 0; i < digits.length; i += 2) {
      bytes[at++] = (nibble(digits.charCodeAt(i)) << 4) | nibble(digits.charCodeAt(i + 1))
    }
    return this
  }

  /** One byte for each character. */
  latin1(text: string): this {
    const at = this.#reserve(text.length)
    const bytes = this.#bytes
    for (let i = 0; i < text.length; i++) bytes[at + i] = text.charCodeAt(i)
    return this
  }

  bytes(bytes: Uint8Array): this {
    const at = this.#reserve(bytes.length)
    this.#bytes.set(bytes, at)
    return this
  }

  finish(): Uint8Array {
    return this.#bytes.subarray(0, this.#length)
  }

  /** Adds room for `count` bytes, and returns where it starts. */
  #reserve(count: number): number {
    const at = this.#length
    this.#length += count
    if (this.#length > this.#bytes.length) {
      const larger = new Uint8Array(Math.max(this.#length, this.#bytes.length * 2))
      larger.set(this.#bytes)
      this.#bytes = larger
    }
    return at
  }
}

/** Reads what ByteWriter wrote. Anything else is `corrupt`, naming `what` was being read. */
export class ByteReader {
  readonly #bytes: Uint8Array
  readonly #what: string
  #at = 0

  constructor(bytes: Uint8Array, what: string) {
    this.#bytes = bytes
    this.#what = what
  }

  get remaining(): number {
    return this.#bytes.length - this.#at
  }

  invalid(reason: string): SfaError {
    return corrupt(`${this.#what} is invalid: ${reason}`)
  }

  header(magic: string, latest = 1): number {
    if (this.latin1(magic.length) !== magic) throw this.invalid('it has the wrong signature')
    const version = this.u8()
    if (version < 1 || version > latest) throw unsupported(`${this.#what} in format ${version}`)
    return version
  }

  u8(): number {
    return this.#bytes[this.#take(1)]!
  }

  u32(): number {
    return (this.u8() | (this.u8() << 8) | (this.u8() << 16) | (this.u8() << 24)) >>> 0
  }

  varint(): number {
    let value = 0
    for (let scale = 1; scale <= 2 ** 49; scale *= 128) {
      const byte = this.u8()
      value += (byte % 128) * scale
      if (byte >= 128) continue
      if (byte === 0 && scale > 1) throw this.invalid('a number is not in its shortest form')
      if (Number.isSafeInteger(value)) return value
      break
    }
    throw this.invalid('a number is too large')
  }

  /** Built in one call: a string grown by `+=` is a rope, and takes ten times the memory. */
  hex(count: number): string {
    const at = this.#take(count)
    const codes = new Array<number>(count * 2)
    for (let i = 0; i < count; i++) {
      const byte = this.#bytes[at + i]!
      codes[2 * i] = HEX_DIGITS[byte >> 4]!
      codes[2 * i + 1] = HEX_DIGITS[byte & 15]!
    }
    return String.fromCharCode.apply(null, codes)
  }

  latin1(count: number): string {
    return String.fromCharCode.apply(null, this.bytes(count) as unknown as number[])
  }

  bytes(count: number): Uint8Array {
    const at = this.#take(count)
    return this.#bytes.subarray(at, at + count)
  }

  #take(count: number): number {
    if (count > this.remaining) throw this.invalid('it ends too early')
    this.#at += count
    return this.#at - count
  }
}

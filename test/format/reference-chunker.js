// The chunk boundaries of docs/format.md in plain JavaScript. It shares no code with sfa.
const u64 = (value) => BigInt.asUintN(64, value)

export const GEAR = Array.from({length: 256}, (_, i) => {
  let z = u64(BigInt(i + 1) * 0x9e3779b97f4a7c15n)
  z = u64((z ^ (z >> 30n)) * 0xbf58476d1ce4e5b9n)
  z = u64((z ^ (z >> 27n)) * 0x94d049bb133111ebn)
  return z ^ (z >> 31n)
})

export function referenceChunkSizes(bytes) {
  const sizes = []
  for (let start = 0; start < bytes.length; start += sizes.at(-1)) {
    sizes.push(firstChunkSize(bytes.subarray(start, start + 262_144)))
  }
  return sizes
}

function firstChunkSize(bytes) {
  for (let at = 16_384, h = 0n; at < bytes.length; at++) {
    h = u64((h << 1n) + GEAR[bytes[at]])
    if (h < 2n ** 49n) return at + 1
  }
  return bytes.length
}

// Settings of V8's heap that trade a little time for much memory, once the work is large enough for that to matter.
import type {Progress} from '../index.js'

/** About 65,000 files or chunks. With fewer the heap is small, and collecting it more often would only cost time. */
const LARGE_WORK = {items: 2 ** 16, bytes: 2 ** 32}
/** By the time that this much is done, the young generation is about to outgrow its first few megabytes. */
const SOME_WORK = {items: 2 ** 11, bytes: 2 ** 28}

const changed = new Set<string>()

/** Sets a flag of V8. The default is put back before code caches are saved, since one is valid only under its flags. */
function setFlag(name: string, value: number, byDefault: number): void {
  if (changed.has(name)) return
  changed.add(name)
  const {setFlagsFromString} = process.getBuiltinModule('node:v8')
  setFlagsFromString(`--${name}=${value}`)
  process.prependOnceListener('exit', () => setFlagsFromString(`--${name}=${byDefault}`))
}

/**
 * Makes V8 collect garbage sooner. By default its heap grows to four times what is live, which is most of the memory
 * used by work that holds a large listing or a whole store's refs.
 */
export const tightenHeap = (): void => setFlag('heap-growing-percent', 20, 0)

export function fitHeapTo({unit, done, total = done}: Progress): void {
  // Left to itself, the young generation doubles until it takes 32 MB or more.
  if (done >= SOME_WORK[unit]) setFlag('semi-space-growth-factor', 1, 2)
  if (total >= LARGE_WORK[unit]) tightenHeap()
}

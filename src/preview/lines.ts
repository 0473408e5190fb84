// A part of a file as numbered lines, which are as safe to show as a preview.
import {Redactor} from '../redaction/redactor.js'
import {isNoise} from './preview.js'
import {isBinary, type PreviewSource, readBytes, readWindow} from './window.js'

const NEWLINE = 10
/** A part begins and ends at a line break, if there is one this near. */
const LONGEST_LINE_BYTES = 4096
/** Lines are counted up to this far from the start of a file, and from its end. */
const COUNTED_BYTES = 4 * 1024 * 1024

export interface Line {
  /**
   * Its number in the file. Far into a large one it counts from the end, whose last line is -1. It is absent far from
   * both, and for what a progress bar has redrawn within one line.
   */
  number: number | undefined
  text: string
}

/** The lines that start between two offsets. Undefined if that part is not text. */
export async function readLines(source: PreviewSource, from: number, to: number): Promise<Line[] | undefined> {
  const [start, end] = [await lineStart(source, from), await lineStart(source, to)]
  if (start >= end) return []
  const {bytes, text, excerpt} = await readWindow(source, start, end - start)
  if (isBinary(bytes) && isNoise(text)) return undefined

  // A secret of several lines is masked as one, so each shown character says which line it was on.
  const origins: number[] = []
  const shown = new Redactor().clean(text, excerpt, (at) => origins.push(at))
  const lines: Line[] = []
  let [number, counted, position] = [await firstNumber(source, start), excerpt.start, 0]
  for (const line of shown === '' ? [] : shown.replace(/\n$/, '').split('\n')) {
    const before = number
    for (; counted < origins[position]!; counted++) if (number !== undefined && text[counted] === '\n') number++
    lines.push({number: position > 0 && number === before ? undefined : number, text: line})
    position += line.length + 1
  }
  return lines
}

async function lineStart(source: PreviewSource, offset: number): Promise<number> {
  if (offset <= 0 || offset >= source.size) return Math.max(0, Math.min(offset, source.size))
  return offset + Math.max(0, (await readBytes(source, offset - 1, offset + LONGEST_LINE_BYTES)).indexOf(NEWLINE))
}

async function firstNumber(source: PreviewSource, start: number): Promise<number | undefined> {
  if (start <= COUNTED_BYTES) return 1 + (await countBreaks(source, 0, start))
  return source.size - start > COUNTED_BYTES ? undefined : -1 - (await countBreaks(source, start, source.size - 1))
}

async function countBreaks(source: PreviewSource, start: number, end: number): Promise<number> {
  const bytes = await readBytes(source, start, end)
  let count = 0
  for (let at = -1; (at = bytes.indexOf(NEWLINE, at + 1)) >= 0;) count++
  return count
}

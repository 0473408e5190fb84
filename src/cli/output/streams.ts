// The CLI's standard streams. Text is escaped before it is printed, so that it cannot drive a terminal or a CI runner.
import {createReadStream, fstatSync, writeFileSync} from 'node:fs'
import {hasCode, SfaError, toSfaError} from '../../base/error.js'
import {batches} from '../../platform/pipeline.js'
import {Redactor} from '../../redaction/redactor.js'

/** Control characters, direction overrides, and the markers that CI runners obey anywhere in a log line. */
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]|(?<=##|##vso)\[/gu
/** In text of several lines, also the commands that GitHub's runners obey at the start of one. */
const RUNNER_COMMANDS = /(?<=##|##vso)\[|:(?=:[a-z][^\n]*::)(?<=^[^\S\n]*:)/gim
const LINES_PER_WRITE = 1000

/** Whoever was reading stdout has stopped. */
export class ClosedPipe extends Error {}

/** Removes oclif's error listeners, which would crash the process. A failed write is handled where it is made. */
export function takeOverStreams(): void {
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners('error').on('error', () => undefined)
}

const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`

/** Makes text inert for a terminal or a CI log. It then fits on one line. */
export const inert = (text: string): string => text.replace(UNSAFE, escape)

/** The bytes of stdin. Node's own stream would be empty for a directory or a disk device. */
export function standardInput(): AsyncIterable<Uint8Array> {
  const stats = fstatSync(0)
  if (stats.isDirectory()) throw new SfaError('usage', 'Standard input is a directory')
  return stats.isBlockDevice() ? createReadStream('', {fd: 0}) : process.stdin
}

export async function writeOut(data: string | Uint8Array): Promise<void> {
  try {
    // Node's stream takes a short write to a file for a complete one, and discards what is meant for a disk device.
    const stats = fstatSync(1)
    if (stats.isFile() || stats.isBlockDevice()) writeFileSync(1, data)
    else await write(process.stdout, data)
  } catch (error) {
    // On Windows, the error for a closed pipe may be EOF.
    throw hasCode(error, 'EPIPE', 'EOF') ? new ClosedPipe() : toSfaError(error, 'standard output')
  }
}

export async function printLines(lines: Iterable<string>): Promise<void> {
  for (const batch of batches(lines, LINES_PER_WRITE)) await writeOut(`${batch.map(inert).join('\n')}\n`)
}

/** Prints a preview's text, which has no control characters but tabs and line breaks. */
export function printText(text: string): Promise<void> {
  const unfinished = process.stdout.isTTY && text !== '' && !text.endsWith('\n')
  return writeOut(text.replace(RUNNER_COMMANDS, escape) + (unfinished ? '\n' : ''))
}

export function printJson(document: unknown): Promise<void> {
  const json = JSON.stringify(document, undefined, process.stdout.isTTY ? 2 : undefined)
  // Inside strings, JSON has already escaped every newline.
  return writeOut(`${json.replace(UNSAFE, (character) => (character === '\n' ? character : escape(character)))}\n`)
}

/** Writes lines to stderr, with secrets redacted. */
export async function printNotes(...lines: string[]): Promise<void> {
  if (lines.length === 0) return
  try {
    const redactor = new Redactor()
    await printRedactedNotes(...lines.map((line) => redactor.redact(line)))
  } catch (error) {
    await printRedactedNotes(`A message is withheld, because ${toSfaError(error).message}`)
  }
}

/** Writes lines that are already redacted to stderr. It does not fail if nobody reads them. */
export async function printRedactedNotes(...lines: string[]): Promise<void> {
  await write(process.stderr, lines.map((line) => `${inert(line)}\n`).join('')).catch(() => undefined)
}

/** Writes a line of JSON to stderr. It must hold no secret, since redacting would cost more than most requests do. */
export const printLog = (entry: object): void => void printRedactedNotes(JSON.stringify(entry))

/** Waits for the writes that nobody awaited: oclif's help, and warnings. */
export async function flushStreams(): Promise<void> {
  const behind = [process.stdout, process.stderr].filter(({writableLength}) => writableLength > 0)
  await Promise.allSettled(behind.map((stream) => write(stream, '')))
}

function write(stream: NodeJS.WriteStream, data: string | Uint8Array): Promise<void> {
  return new Promise((resolve, reject) => stream.write(data, (error) => (error ? reject(error) : resolve())))
}

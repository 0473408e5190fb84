export const megabytes = (bytes) => (bytes / 1e6).toFixed(1)

/** A Markdown table whose first `textColumns` are aligned left, and the others right. */
export function table(header, rows, textColumns = 1) {
  const widths = header.map((_, i) => Math.max(3, ...[header, ...rows].map((row) => row[i].length)))
  const pad = (cell, i) => (i < textColumns ? cell.padEnd(widths[i]) : cell.padStart(widths[i]))
  const rule = widths.map((width, i) => (i < textColumns ? '' : ':').padStart(width, '-'))
  return [header, rule, ...rows].map((row) => `| ${row.map(pad).join(' | ')} |`).join('\n')
}

export const section = (title, body) => `### ${title}\n\n${body}\n`

/** A target has a `goal`, and if the tools that it needs were run, what was `measured` and whether it is `met`. */
export function targetTable(targets) {
  const verdict = (met) => (met === undefined ? 'not measured' : met ? 'met' : 'missed')
  const rows = targets.map(({goal, measured = '', met}) => [goal, verdict(met), measured])
  return table(['Target', 'Result', 'Measured'], rows, 2)
}

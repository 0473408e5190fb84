// A client of the pages that has no browser: it keeps one cookie, and sends forms as a page of the server would.
const ENTITIES = {amp: '&', lt: '<', gt: '>', quot: '"'}
const unescaped = (text) =>
  text.replace(/&(?:#(\d+)|(\w+));/g, (_, code, name) => (code ? String.fromCharCode(code) : ENTITIES[name]))
const textOf = (html) =>
  unescaped(html.replace(/<style>[^]*?<\/style>/, '').replace(/<[^>]*>/g, ' '))
    .replace(/\s+/g, ' ')
    .trim()

/** `base` ends in a slash. Without a token, it does not sign in. */
export async function visitor(base, token) {
  let [cookie, key] = ['', '']
  async function ask(address, options = {}) {
    const url = new URL(address, base)
    const reply = await fetch(url, {redirect: 'manual', ...options, headers: {cookie, ...options.headers}})
    cookie = reply.headers.get('set-cookie')?.split(';')[0] ?? cookie
    const bytes = Buffer.from(await reply.arrayBuffer())
    const html = bytes.toString()
    key = /name="key" value="(\w+)"/.exec(html)?.[1] ?? key
    const rows = Array.from(html.matchAll(/<tr[ >][^]*?<\/tr\s*>/g), ([row]) => row).filter((row) =>
      row.includes('<td'),
    )
    return {
      ...{status: reply.status, headers: reply.headers, bytes, html, text: textOf(html), rows: rows.map(textOf)},
      /** The address of the link with this text. */
      link(text) {
        const found = Array.from(html.matchAll(/<a [^>]*?href="([^"]*)"[^>]*>([^]*?)<\/a\s*>/g)).find(
          ([, , inner]) => textOf(inner) === text,
        )
        return found && new URL(unescaped(found[1]), url).href
      },
      source: () => new URL(unescaped(/ src="([^"]*)"/.exec(html)[1]), url).href,
    }
  }
  const post = (address, fields = {}, headers = {}) =>
    ask(address, {method: 'POST', headers, body: new URLSearchParams({key, ...fields})})
  if (token) await post('sign-in', {token})
  await ask('')
  return {get: ask, post}
}

/** The first word of each row: in a list of versions, the version. */
export const firstWords = ({rows}) => rows.map((row) => row.split(' ')[0])

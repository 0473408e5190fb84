// The frame around every page, the headers that go with it, and the pages for errors.
import {createHash} from 'node:crypto'
import {raw} from 'hono/html'
import type {Failure, HttpExchange} from '../http/exchange.js'
import {type Content, href, html, type Html} from './html.js'
import {form, state} from './parts.js'
import {STYLE} from './style.js'
import type {Viewer} from './visit.js'

const HTML = 'text/html; charset=utf-8'
/** No page has a script, and none may be framed or fetch from another host. */
const POLICY = [
  "default-src 'none'",
  `style-src 'sha256-${createHash('sha256').update(STYLE).digest('base64')}'`,
  "img-src 'self' data:",
  "frame-src 'self'",
  "form-action 'self'",
  "frame-ancestors 'none'",
  "base-uri 'none'",
].join('; ')

const SECTIONS = {Versions: '', Pins: 'pins', Tasks: 'tasks', Storage: 'storage', Links: 'links'}

export interface Page {
  title: string
  section?: keyof typeof SECTIONS
  body: Content
  status?: number
  /** For a page that is waiting for work: the address to load next, and after how many seconds. */
  refresh?: {seconds: number; address: string}
}

/** Sets the headers that keep other sites, and stored content, from reading or framing a reply. */
export function protect({response}: HttpExchange): void {
  response.setHeader('content-security-policy', POLICY)
  response.setHeader('cross-origin-resource-policy', 'same-origin')
  response.setHeader('cross-origin-opener-policy', 'same-origin')
  if (!response.hasHeader('referrer-policy')) response.setHeader('referrer-policy', 'same-origin')
}

export function sendPage(exchange: HttpExchange, page: Page, viewer?: Viewer): void {
  const {refresh, status = 200} = page
  protect(exchange)
  if (refresh) exchange.response.setHeader('refresh', `${refresh.seconds}; url=${refresh.address}`)
  exchange.response.writeHead(status, {'content-type': HTML}).end(render(page, viewer))
}

export function redirect({response}: HttpExchange, address: string): void {
  response.writeHead(303, {location: address}).end()
}

/** Replies to a failure with a page. `pageOf` may give a better one than the usual. */
export function sendFailure(exchange: HttpExchange, error: unknown, viewer?: Viewer, pageOf = failurePage): void {
  if (!exchange.response.headersSent) protect(exchange)
  exchange.fail(error, (failure) => ({type: HTML, body: render(pageOf(failure), viewer)}))
}

const FAILURES: Partial<Record<Failure['code'], [title: string, advice: string]>> = {
  'not-found': ['Not found', 'It may have expired or been removed. Check the address, or look for it in the list.'],
  unauthorized: ['Not allowed', 'Sign in with a token that has this right, or ask whoever runs the server for one.'],
  usage: ['That cannot be done', 'Go back, and correct it.'],
  conflict: ['Something is in the way', 'Nothing was changed. Go back, and load the page again.'],
  expired: ['Expired', 'Pin the version first, or push it again.'],
  corrupt: ['Stored data is damaged', 'Run `sfa verify` to see what is affected.'],
  unavailable: ['Not available just now', 'Load the page again in a moment.'],
}

export function failurePage({code, message, hint}: Failure): Page {
  const [title, advice] = FAILURES[code] ?? [
    'Something went wrong',
    'Load the page again. If that does not help, tell whoever runs the server.',
  ]
  // The library's hints are for a command line.
  const isForPage = hint !== undefined && !/`sfa |--|SFA_/.test(hint)
  return {
    title,
    body: html`<section class="card" role="alert">${state(title, `${message}.`, isForPage ? hint : advice)}</section>`,
  }
}

function render({title, section, body}: Page, viewer: Viewer | undefined): string {
  return String(
    html`<!doctype html>
      <html lang="en">
        <head>
          <meta charset="utf-8" />
          <meta name="viewport" content="width=device-width, initial-scale=1" />
          <meta name="robots" content="noindex" />
          <title>${title} · sfa</title>
          <link rel="icon" href="data:," />
          ${raw(`<style>${STYLE}</style>`)}
        </head>
        <body>
          <a class="skip" href="#main">Skip to the content</a>
          <header><div>${viewer ? navigation(viewer, section) : html`<span class="brand">sfa</span>`}</div></header>
          <main id="main">${body}</main>
        </body>
      </html>`,
  )
}

function navigation(viewer: Viewer, current: Page['section']): Html {
  const sections = Object.entries(SECTIONS).filter(([name]) => name !== 'Links' || viewer.repository.shares)
  const link = ([name, page]: [string, string]): Html =>
    html`<a href="${href(page)}" ${name === current && raw('aria-current="page"')}>${name}</a>`
  return html`<a class="brand" href="./">sfa</a>
    <nav aria-label="Sections">${sections.map(link)}</nav>
    <div class="who">
      <span>${viewer.name}</span>
      ${viewer.isSignedIn && form(viewer, href('sign-out'), html`<button class="quiet">Sign out</button>`)}
    </div>`
}

import {execFile, execFileSync} from 'node:child_process'
import {once} from 'node:events'
import {existsSync, readFileSync} from 'node:fs'
import {createServer} from 'node:http'
import {promisify} from 'node:util'
import {browse, listPins, push, saveCheckpoint, share} from 'sfa'
import * as assert from 'uvu/assert'
import {suite} from '../../support/suite.js'
import {BIN} from '../../support/workspace.js'
import {handle} from '../../tasks/structured/desk.js'
import {put, servedWorkspace} from '../site.js'
import {launch, NO_CHROMIUM, signIn} from './chromium.js'
import {PAGES, teamServer} from './scene.js'

const inner = suite('the pages in Chromium')
const test = (name, body) => inner(name, body, {skip: NO_CHROMIUM})

let browser
inner.after(async () => (await browser)?.close())

async function newPage(t, options) {
  const context = await (await (browser ??= launch())).newContext(options)
  t.after(() => context.close())
  context.setDefaultTimeout(60_000)
  const page = await context.newPage()
  return Object.assign(page, {
    follow: (name) => page.getByRole('link', {name, exact: true}).first().click(),
    submit: (name) => page.getByRole('button', {name, exact: true}).click(),
    shows: (text) => page.getByText(text).first().waitFor(),
  })
}

async function downloaded(page, name) {
  const [download] = await Promise.all([page.waitForEvent('download'), page.follow(name)])
  return [download.suggestedFilename(), readFileSync(await download.path())]
}

test('a user follows a link, signs in, and does the jobs that the pages are for', async (t) => {
  const [w, page] = [await teamServer(t), await newPage(t)]
  await signIn(page, `${w.url}/${PAGES.log}`, w.admin)
  const last = await page.getByText('Error: expected 200, got 502').boundingBox()
  assert.ok(last.y < page.viewportSize().height, 'The end of the log is in view')

  await page.follow('Versions')
  await page.getByLabel('Name').fill('coverage')
  await page.getByLabel('Branch').fill('main')
  await page.submit('Find')
  await page.follow('web/coverage@1')
  await page.follow('Open the report')
  const report = page.frameLocator('iframe')
  await report.getByText('94% of lines').waitFor()
  await report.getByRole('link', {name: 'app.js'}).click()
  await report.getByRole('heading', {name: 'app.js'}).waitFor()
  await page.frames()[1].waitForFunction("getComputedStyle(document.querySelector('h1')).color === 'rgb(0, 110, 60)'")

  await page.goto(`${w.url}/artifact?ref=web/build`)
  for (const text of ['pin/prod', 'approved=yes', 'trusted']) await page.shows(text)
  const pulling = await page.locator('code.copy').innerText()
  await promisify(execFile)('sh', ['-c', `sfa() { "$NODE" "$BIN" "$@"; }; ${pulling}`], {
    cwd: w.path(),
    env: {...w.env, NODE: process.execPath, BIN, SFA_TOKEN: w.admin},
  })
  assert.ok(existsSync(w.path('build/assets/main-3.js')))
  const [name, tar] = await downloaded(page, 'Download as tar')
  assert.equal(
    [name, String(execFileSync('tar', ['-xO', 'docs/guide.md'], {input: tar}))],
    ['build-3.tar', '# Guide\n'],
  )
  await page.submit('Compare')
  await page.follow('app.js')
  assert.equal(await page.locator('.removed pre, .added pre').allInnerTexts(), [
    'const RETRIES = 2',
    'const RETRIES = 3',
  ])
  await page.follow('After')
  assert.equal(await downloaded(page, 'Download'), ['app.js', readFileSync(w.path('build-3/app.js'))])
  await page.goto(`${w.url}/${PAGES.image}`)
  assert.is(await page.locator('img').evaluate((image) => image.naturalWidth), 120)

  await page.goto(`${w.url}/artifact?ref=web/coverage`)
  await page.getByLabel('Pin it as').fill('baseline')
  await page.submit('Pin')
  await page.shows('pin/baseline')
  await page.submit('Make a link')
  const stranger = await newPage(t)
  await stranger.goto(await page.locator('code.copy').innerText())
  await stranger.shows('94% of lines')
  await page.submit('End this link')
  await page.shows('No share links')
  await stranger.reload()
  await stranger.shows('This link has ended')
  await page.goto(`${w.url}/pins?label=baseline`)
  await page.submit('Unpin baseline')
  await page.shows('removed')
  assert.equal(
    (await listPins(w.served)).pins.map(({label}) => label),
    ['prod'],
  )

  await page.follow('Tasks')
  await page.follow('fix-login')
  for (const text of [
    'The staging database is down',
    'Run the tests again',
    'login: expected 200, got 502',
    'failed, exit 3',
  ])
    await page.shows(text)
  assert.equal(await page.locator('.list').first().locator('td:first-child').allInnerTexts(), ['build', 'lint', 'test'])
  const structured = handle(t, w.served, w.cwd)
  await structured.create()
  await structured.claim()
  await structured.exec('a1', 'echo "no such form"; exit 2')
  await page.goto(`${w.url}/task?name=job`)
  for (const text of ['Mend the login page', 'What a1 printed']) await page.shows(text)

  await page.follow('Storage')
  await page.shows('gc would remove 1 version')
  assert.ok((await page.locator('svg.bar').count()) >= 3)
  await page.submit('Sign out')
  await page.getByLabel('Token').waitFor()
})

test('every page fits a phone, is usable by keyboard, names its controls, and asks no other host', async (t) => {
  const [w, page] = [await teamServer(t), await newPage(t, {viewport: {width: 360, height: 700}, colorScheme: 'dark'})]
  const [origins, complaints] = [new Set(), []]
  page.on('request', (request) => origins.add(new URL(request.url()).origin))
  page.on('console', (message) => /Content Security Policy/.test(message.text()) && complaints.push(message.text()))
  await signIn(page, w.url, w.admin)
  await page.goto(`${w.url}/storage`)
  await page.shows('Largest names')
  for (const [name, address] of Object.entries(PAGES)) {
    await page.goto(`${w.url}/${address}`)
    const facts = await page.evaluate(`[
      document.documentElement.scrollWidth,
      getComputedStyle(document.body).backgroundColor,
      [...document.querySelectorAll('input:not([type=hidden]), select')].every((control) => control.labels.length > 0),
      document.scripts.length,
    ]`)
    assert.equal(facts, [360, 'rgb(15, 18, 24)', true, 0], name)
  }
  await page.goto(w.url)
  for (const key of ['Tab', 'Enter', 'Tab']) await page.keyboard.press(key)
  await page.keyboard.type('logs\n')
  await page.waitForURL(/name=logs/)
  assert.equal([[...origins], complaints], [[w.url], []])
})

/** A script that tries what a stored page might, and shows what it got. */
const prying = (targets) => `<script>(async () => {
  const tried = async (attempt) => { try { return String(await attempt()) } catch { return '' } }
  const loaded = (tag, src) => new Promise((resolve) => document.documentElement.append(Object.assign(document.createElementNS('http://www.w3.org/1999/xhtml', tag), {src, onload: () => resolve('loaded'), onerror: () => resolve('')})))
  const got = [await tried(() => document.cookie), await tried(() => parent === self ? '' : parent.document.body.innerText), await tried(() => document.referrer), await tried(() => localStorage.length)]
  for (const target of ${JSON.stringify(targets)}) {
    got.push(await tried(async () => (await fetch(target, {credentials: 'include'})).text()), await loaded('script', target), await loaded('img', target))
    await tried(() => fetch(target.replace(/download.*/, 'pin?ref=secret@1'), {method: 'POST', mode: 'no-cors', credentials: 'include', body: 'label=pried'}))
  }
  console.log('got:' + got.join(''))
})()</script>`

/** Opens an address, and returns what `prying` got there. */
async function pried(page, open) {
  const [message] = await Promise.all([
    page.context().waitForEvent('console', (each) => each.text().startsWith('got:')),
    open(),
  ])
  return message.text()
}

test("stored HTML and SVG run, but get nothing of the viewer's, of another artifact or of another host", async (t) => {
  const [w, page] = [await servedWorkspace(t), await newPage(t)]
  const reached = []
  const elsewhere = createServer((request, response) => response.end(String(reached.push(request.url))))
  await once(elsewhere.listen(0, '127.0.0.1'), 'listening')
  t.after(() => elsewhere.close())
  await put(w.served, 'secret', 'self.leaked = 1')
  const browsing = await browse(w.served)
  t.after(browsing.close)
  const script = prying([
    `${w.url}/download?ref=secret`,
    `${w.url}/v1/files/secret`,
    `${browsing.url}download?ref=secret`,
    `http://127.0.0.1:${elsewhere.address().port}/`,
  ])
  const svg = `<svg xmlns="http://www.w3.org/2000/svg">${script.replace('<script>', '<script><![CDATA[').replace('</script>', ']]></script>')}</svg>`
  await push(w.served, w.tree('hostile', {'index.html': script, 'image.svg': svg}))
  await signIn(page, w.url, w.admin)
  for (const base of [`${w.url}/`, browsing.url]) {
    assert.is(await pried(page, () => page.goto(`${base}artifact?ref=hostile:index.html`)), 'got:')
    assert.is(await pried(page, () => page.follow('Open in a new tab')), 'got:')
    await page.goto(`${base}artifact?ref=hostile:image.svg`)
    assert.is(await pried(page, () => page.follow('Open in a new tab')), 'got:')
  }
  const {url} = await share(w.remote, 'hostile')
  assert.is(await pried(page, () => page.goto(url)), 'got:')
  assert.equal([reached, (await listPins(w.served)).pins], [[], []])
})

test('hostile names, labels, logs and notes stay text on every page', async (t) => {
  const [w, page] = [await teamServer(t), await newPage(t)]
  const text = `"'><img id=planted src=x onerror=alert(1)>`
  const options = {name: text, labels: {[text.replaceAll('=', ':')]: text}, owner: text, kind: text, task: text}
  for (const line of ['', '</pre>'])
    await push(w.served, w.tree(`hostile-${line.length}`, {[`${text}/${text}`]: line + text}), {
      ...options,
      pin: text,
      force: true,
    })
  await saveCheckpoint(w.served, text, {cwd: w.cwd, next: text, blocker: text, owner: text})
  const {url} = await share(w.remote, text)
  await signIn(page, w.url, w.admin)
  await page.goto(`${w.url}/storage`)
  await page.shows('Largest names')
  const [ref, file] = [text, `${text}/${text}`].map(encodeURIComponent)
  const pages = [
    '',
    `?name=${ref}&branch=${ref}`,
    `?label=${ref}`,
    `artifact?ref=${ref}`,
    `artifact?ref=${ref}&path=${file}`,
    `artifact?ref=${ref}x`,
    `compare?from=${ref}@1&to=${ref}`,
    `compare?from=${ref}@1&to=${ref}&path=${file}`,
    'pins',
    `pins?label=${ref}`,
    'tasks',
    `task?name=${ref}`,
    'storage',
    'links',
    url,
  ]
  for (const address of pages) {
    await page.goto(new URL(address, w.url).href)
    const shown = await page.evaluate(
      "document.body.innerText + [...document.querySelectorAll('input')].map(({value}) => value)",
    )
    assert.equal([await page.locator('#planted').count(), shown.includes(text)], [0, true], address)
  }
})

test("another site cannot send the viewer's forms, frame the pages, or reach browse by a name of its own", async (t) => {
  const [w, page] = [await servedWorkspace(t), await newPage(t)]
  await put(w.served, 'a')
  await signIn(page, w.url, w.admin)
  // Another port of the same host is the same site to a cookie, so the browser sends it.
  const form = `<iframe src="${w.url}/"></iframe><form method="post" action="${w.url}/pin?ref=a@1"><input name="label" value="forged"><button>Go</button></form>`
  const site = createServer((_, response) => response.writeHead(200, {'content-type': 'text/html'}).end(form))
  await once(site.listen(0, '127.0.0.1'), 'listening')
  t.after(() => site.close())
  await page.goto(`http://127.0.0.1:${site.address().port}/`)
  assert.is(await page.frameLocator('iframe').getByText('Sign out').count(), 0)
  await page.submit('Go')
  await page.shows('This form did not come from these pages')
  assert.equal((await listPins(w.served)).pins, [])

  const {url, close} = await browse(w.served, {ref: 'a'})
  t.after(close)
  assert.is((await page.goto(url.replace('127.0.0.1', 'rebound.test'))).status(), 403)
  await page.goto(url)
  await page.submit('Pin')
  await page.shows('pin/a')
})

inner.run()

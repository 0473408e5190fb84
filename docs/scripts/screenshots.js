// Takes a picture of every page, wide and light, and narrow and dark. The README's is `artifact-wide.png`.
//
//   node docs/scripts/screenshots.js DIR
import {join} from 'node:path'
import {share} from 'sfa'
import {launch, signIn} from '../../test/server/pages/chromium.js'
import {PAGES, teamServer} from '../../test/server/pages/scene.js'

const VIEWS = {
  wide: {viewport: {width: 1200, height: 760}, colorScheme: 'light'},
  narrow: {viewport: {width: 390, height: 760}, colorScheme: 'dark'},
}

const cleanUps = []
const [server, browser] = [await teamServer({after: (cleanUp) => cleanUps.push(cleanUp)}), await launch()]
try {
  const {url: shared} = await share(server.remote, 'web/build:assets')
  for (const [view, options] of Object.entries(VIEWS)) {
    const page = await browser.newPage(options)
    const shoot = async (name, address) => {
      await page.goto(new URL(address, server.url).href, {waitUntil: 'networkidle'})
      await page.getByText('Measuring').waitFor({state: 'detached'})
      await page.screenshot({path: join(process.argv[2], `${name}-${view}.png`)})
    }
    await shoot('sign-in', '')
    await signIn(page, server.url, server.admin)
    for (const [name, address] of Object.entries({...PAGES, shared})) await shoot(name, address)
  }
} finally {
  await browser.close()
  for (const cleanUp of cleanUps.reverse()) await cleanUp()
}

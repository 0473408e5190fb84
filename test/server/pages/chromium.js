import {existsSync} from 'node:fs'
import {delimiter, join} from 'node:path'
import {chromium} from 'playwright-core'

const executablePath = process.env.PATH.split(delimiter)
  .flatMap((directory) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(directory, name)))
  .find(existsSync)

export const NO_CHROMIUM = !executablePath && 'Chromium is not on PATH'

/** No name resolves but `rebound.test`, which leads to loopback, so the browser reaches nothing outside this machine. */
export const launch = () =>
  chromium.launch({
    executablePath,
    args: [
      '--disable-background-networking',
      '--disable-quic',
      '--no-proxy-server',
      '--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
  })

export async function signIn(page, url, token) {
  await page.goto(url)
  await page.getByLabel('Token').fill(token)
  await page.keyboard.press('Enter')
  await page.getByRole('button', {name: 'Sign out'}).waitFor()
}

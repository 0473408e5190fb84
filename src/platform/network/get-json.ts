import {SfaError} from '../../base/error.js'
import {parseJson} from '../../format/json.js'
import {codeOfStatus, HttpClient, readBody} from './http-client.js'

const MAX_BYTES = 1024 * 1024

interface GetOptions {
  idleTimeout: number
  headers?: Record<string, string>
  signal?: AbortSignal
}

/** Fetches a small JSON document, over a connection of its own. */
export async function getJson(url: URL, {idleTimeout, headers = {}, signal}: GetOptions): Promise<unknown> {
  const http = new HttpClient(idleTimeout)
  try {
    const {status, body} = await http.send({url, method: 'GET', headers, signal})
    const bytes = await readBody(body, url.origin, MAX_BYTES)
    if (status !== 200) throw new SfaError(codeOfStatus(status), `${url.origin} answered ${status}`)
    return parseJson(bytes, `The reply of ${url.origin}`)
  } finally {
    await http.close()
  }
}

import {once} from 'node:events'
import {createServer} from 'node:http'
import {buffer} from 'node:stream/consumers'

/** The URL of an HTTP server on loopback that goes when the test ends. */
export async function listen(t, handle) {
  const server = createServer(handle)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

/**
 * Stands before the server at `target`, and forwards to nothing else. `faults` maps a route to a function that answers
 * in its stead, given the response, `forward` for the server's own reply, `pass` to hand that on, and the route's count.
 */
export async function faultyProxy(t, target, faults = {}) {
  const requests = []
  const count = (route) => requests.filter((each) => each === route).length
  const url = await listen(t, (request, response) => {
    const {headers, method} = request
    const {pathname} = new URL(request.url, target)
    const route = pathname.split('/').slice(2, 4).join('/')
    requests.push(route)
    const nth = count(route)
    const handle = async () => {
      const body = await buffer(request)
      const forward = async () => {
        const sent = {authorization: headers.authorization, connection: 'close'}
        const reply = await fetch(target + pathname, {method, body, headers: sent})
        return {status: reply.status, body: Buffer.from(await reply.arrayBuffer())}
      }
      const pass = async () => {
        const reply = await forward()
        response.writeHead(reply.status).end(reply.body)
      }
      await (faults[route] ?? faults.all ?? pass)({response, headers, forward, pass, nth})
    }
    handle().catch(() => response.destroy())
  })
  return {url, faults, requests, count}
}

/** Sends the start of the reply. Then it closes the connection, or with `stall` keeps it open in silence. */
export function cutAfter(bytes, {stall = false} = {}) {
  return async ({response, forward}) => {
    const {status, body} = await forward()
    if (body.length <= bytes) return response.writeHead(status).end(body)
    response.writeHead(status).write(body.subarray(0, bytes), () => stall || response.socket?.end())
  }
}

export const refuse = (status, headers) => (exchange) => exchange.response.writeHead(status, headers).end('No')

export const onlyAt = (nth, fault) => (exchange) => (exchange.nth === nth ? fault(exchange) : exchange.pass())

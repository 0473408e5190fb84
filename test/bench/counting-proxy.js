import {once} from 'node:events'
import {Agent, createServer, request as forward} from 'node:http'
import {pipeline} from 'node:stream'

/**
 * Passes HTTP on to `upstream` unchanged, so that signatures hold. `traffic` counts the requests, and the bytes that
 * cross the clients' sockets, headers included.
 */
export async function startCountingProxy(upstream) {
  const agent = new Agent({keepAlive: true})
  const sockets = []
  let requests = 0
  const server = createServer((request, response) => {
    requests++
    const {method, url: path, headers} = request
    const onward = forward(upstream, {method, path, headers, agent}, (reply) =>
      pipeline(reply, response.writeHead(reply.statusCode, reply.headers), () => undefined),
    )
    request.pipe(onward).on('error', () => response.destroy())
  })
  server.on('connection', (socket) => sockets.push(socket))
  await once(server.listen(0, '127.0.0.1'), 'listening')

  const sum = (field) => sockets.reduce((total, socket) => total + socket[field], 0)
  return {
    endpoint: `http://127.0.0.1:${server.address().port}`,
    traffic: () => ({requests, uploaded: sum('bytesRead'), downloaded: sum('bytesWritten')}),
    close() {
      server.close().closeAllConnections()
      agent.destroy()
    },
  }
}

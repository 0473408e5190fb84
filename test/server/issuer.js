import {once} from 'node:events'
import {createServer} from 'node:http'
import {exportJWK, generateKeyPair, SignJWT} from 'jose'

/** An OIDC issuer on loopback. At `/token` it also does what a GitHub runner does, for a job with the claims `job`. */
export async function startIssuer(t, job = {}) {
  const {privateKey, publicKey} = await generateKeyPair('ES256')
  const keys = [{...(await exportJWK(publicKey)), kid: 'first'}]
  const issuer = {
    requests: [],
    isDown: false,
    sign: (claims, key = privateKey, header = {alg: 'ES256', kid: 'first'}) =>
      new SignJWT({iss: issuer.url, aud: 'sfa', sub: 'job', exp: Math.floor(Date.now() / 1000) + 300, ...claims})
        .setProtectedHeader(header)
        .sign(key),
  }
  const server = createServer(async ({url, headers}, response) => {
    const {pathname, searchParams} = new URL(url, issuer.url)
    issuer.requests.push(pathname)
    const reply = {
      '/.well-known/openid-configuration': {issuer: issuer.url, jwks_uri: `${issuer.url}/keys`},
      '/keys': {keys},
      '/token': headers.authorization === 'Bearer of-the-runner' && {
        value: await issuer.sign({...job, aud: searchParams.get('audience')}),
      },
    }[pathname]
    response.writeHead(issuer.isDown ? 502 : reply ? 200 : 404).end(JSON.stringify(reply || {}))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close())
  issuer.url = `http://127.0.0.1:${server.address().port}`
  return issuer
}

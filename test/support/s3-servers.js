import {spawn, spawnSync} from 'node:child_process'
import {createHmac, hash} from 'node:crypto'
import {once} from 'node:events'
import {mkdtempSync, rmSync} from 'node:fs'
import {createServer} from 'node:net'
import {tmpdir} from 'node:os'
import {join} from 'node:path'
import {setTimeout} from 'node:timers/promises'
import {CreateBucketCommand, PutObjectCommand, S3Client} from '@aws-sdk/client-s3'

const BUCKET = 'artifacts'
const KEYS = {AWS_ACCESS_KEY_ID: 'sfa-test-key', AWS_SECRET_ACCESS_KEY: 'sfa-test-secret'}
const START_MS = 90_000

/** Why tests that need SeaweedFS cannot run here, if they cannot. */
export const NO_SEAWEEDFS = spawnSync('weed', ['version']).error ? '`weed` (SeaweedFS) is not on PATH' : undefined

export const NO_MINIO = spawnSync('minio', ['--version']).error ? '`minio` is not on PATH' : undefined

/** What points an AWS client at `endpoint` and keeps it from asking anything else. */
export function awsEnvironment(endpoint) {
  return {
    ...KEYS,
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: 'us-east-1',
    // SeaweedFS now and then takes some twenty seconds to answer.
    SFA_IDLE_TIMEOUT: '120s',
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  }
}

/** `url` with a signature in its query, as AWS Signature Version 4 has it, so that a plain HTTP client can use it. */
export function presignedUrl(method, {origin, host, pathname}) {
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '')
  const scope = [time.slice(0, 8), 'us-east-1', 's3', 'aws4_request']
  const query = new URLSearchParams({
    'X-Amz-Algorithm': 'AWS4-HMAC-SHA256',
    'X-Amz-Credential': [KEYS.AWS_ACCESS_KEY_ID, ...scope].join('/'),
    'X-Amz-Date': time,
    'X-Amz-Expires': '3600',
    'X-Amz-SignedHeaders': 'host',
  })
  const request = [method, pathname, query, `host:${host}\n`, 'host', 'UNSIGNED-PAYLOAD'].join('\n')
  const text = ['AWS4-HMAC-SHA256', time, scope.join('/'), hash('sha256', request)].join('\n')
  const hmac = (key, message) => createHmac('sha256', key).update(message).digest()
  const signature = [...scope, text].reduce(hmac, `AWS4${KEYS.AWS_SECRET_ACCESS_KEY}`).toString('hex')
  return `${origin}${pathname}?${query}&X-Amz-Signature=${signature}`
}

export async function freePorts(count) {
  const servers = Array.from({length: count}, () => createServer().listen(0, '127.0.0.1'))
  await Promise.all(servers.map((server) => once(server, 'listening')))
  const ports = servers.map((server) => server.address().port)
  await Promise.all(servers.map((server) => once(server.close(), 'close')))
  return ports
}

export async function startSeaweedFs() {
  const ports = await freePorts(8)
  const listeners = ['s3', 'master', 'volume', 'filer'].flatMap((part, i) => [
    `-${part}.port=${ports[2 * i]}`,
    `-${part}.port.grpc=${ports[2 * i + 1]}`,
  ])
  const flags = ['-ip=127.0.0.1', '-ip.bind=127.0.0.1', '-s3', '-s3.port.iceberg=0', '-master.telemetry=false']
  const sizes = ['-volume.max=100', '-master.volumeSizeLimitMB=1024']
  return startServer(['weed', 'server', '-dir=.', ...flags, ...sizes, ...listeners], KEYS, ports[0])
}

export async function startMinio() {
  const [port] = await freePorts(1)
  const env = {
    MINIO_ROOT_USER: KEYS.AWS_ACCESS_KEY_ID,
    MINIO_ROOT_PASSWORD: KEYS.AWS_SECRET_ACCESS_KEY,
    ...{MINIO_UPDATE: 'off', MINIO_CALLHOME_ENABLE: 'off', MINIO_BROWSER: 'off'},
  }
  return startServer(['minio', 'server', '--address', `127.0.0.1:${port}`, '--certs-dir', 'certs', 'data'], env, port)
}

/** Starts a real S3 server on loopback, in a directory of its own and with one empty bucket. */
async function startServer([program, ...args], env, port) {
  const directory = mkdtempSync(join(tmpdir(), `sfa-${program}-`))
  const child = spawn(program, args, {
    cwd: directory,
    env: {PATH: process.env.PATH, HOME: directory, ...env},
    stdio: 'ignore',
  })
  const kill = () => {
    child.kill('SIGKILL')
    rmSync(directory, {recursive: true, force: true, maxRetries: 5})
  }
  process.once('exit', kill)

  const endpoint = `http://127.0.0.1:${port}`
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true'
  const credentials = {accessKeyId: KEYS.AWS_ACCESS_KEY_ID, secretAccessKey: KEYS.AWS_SECRET_ACCESS_KEY}
  // A client has a budget of retries, so the one that waits for the server is not the one that is handed out.
  const connect = () => new S3Client({endpoint, credentials, region: 'us-east-1', forcePathStyle: true})
  const probe = connect()
  for (const deadline = Date.now() + START_MS; ; await setTimeout(250)) {
    try {
      await probe.send(new CreateBucketCommand({Bucket: BUCKET})).catch(() => undefined)
      await probe.send(new PutObjectCommand({Bucket: BUCKET, Key: 'ready', Body: 'ready'}))
      break
    } catch (error) {
      if (child.exitCode === null && Date.now() < deadline) continue
      kill()
      throw new Error(`${program} did not start: ${error.message}`)
    }
  }
  probe.destroy()

  const client = connect()
  let remotes = 0
  return {
    endpoint,
    bucket: BUCKET,
    client,
    env: awsEnvironment(endpoint),
    /** The URL of a remote that nothing has used. */
    freshUrl: () => `s3://${BUCKET}/remote-${remotes++}`,
    stop() {
      client.destroy()
      process.off('exit', kill)
      kill()
    },
  }
}

import {spawn, spawnSync} from 'node:child_process'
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

export async function freePorts(count) {
  const servers = Array.from({length: count}, () => createServer().listen(0, '127.0.0.1'))
  await Promise.all(servers.map((server) => once(server, 'listening')))
  const ports = servers.map((server) => server.address().port)
  await Promise.all(servers.map((server) => once(server.close(), 'close')))
  return ports
}

/** Starts a real S3 server on loopback, with one empty bucket. */
export async function startSeaweedFs() {
  const directory = mkdtempSync(join(tmpdir(), 'sfa-seaweedfs-'))
  const ports = await freePorts(8)
  const listeners = ['s3', 'master', 'volume', 'filer'].flatMap((part, i) => [
    `-${part}.port=${ports[2 * i]}`,
    `-${part}.port.grpc=${ports[2 * i + 1]}`,
  ])
  const flags = ['-ip=127.0.0.1', '-ip.bind=127.0.0.1', '-s3', '-s3.port.iceberg=0', '-master.telemetry=false']
  const sizes = ['-volume.max=100', '-master.volumeSizeLimitMB=1024']
  const child = spawn('weed', ['server', `-dir=${directory}`, ...flags, ...sizes, ...listeners], {
    cwd: directory,
    env: {PATH: process.env.PATH, ...KEYS},
    stdio: 'ignore',
  })
  const kill = () => {
    child.kill('SIGKILL')
    rmSync(directory, {recursive: true, force: true, maxRetries: 5})
  }
  process.once('exit', kill)

  const endpoint = `http://127.0.0.1:${ports[0]}`
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true'
  const credentials = {accessKeyId: KEYS.AWS_ACCESS_KEY_ID, secretAccessKey: KEYS.AWS_SECRET_ACCESS_KEY}
  const client = new S3Client({endpoint, credentials, region: 'us-east-1', forcePathStyle: true, maxAttempts: 1})
  for (const deadline = Date.now() + START_MS; ; await setTimeout(250)) {
    try {
      await client.send(new CreateBucketCommand({Bucket: BUCKET})).catch(() => undefined)
      await client.send(new PutObjectCommand({Bucket: BUCKET, Key: 'ready', Body: 'ready'}))
      break
    } catch (error) {
      if (child.exitCode === null && Date.now() < deadline) continue
      kill()
      throw new Error(`SeaweedFS did not start: ${error.message}`)
    }
  }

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

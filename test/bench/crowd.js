import {existsSync, mkdtempSync, readFileSync, rmSync} from 'node:fs'
import {tmpdir} from 'node:os'
import {join} from 'node:path'
import {Readable} from 'node:stream'
import {PutObjectCommand} from '@aws-sdk/client-s3'
import {openRemote, push} from 'sfa'
import {filesOf} from './trees.js'

const NAMES = 100
const LANES = 16

async function inLanes(items, work) {
  const queue = items.values()
  const lane = async () => {
    for (const item of queue) await work(item)
  }
  await Promise.all(Array.from({length: LANES}, lane))
}

/**
 * Makes an S3 remote of `count` small artifacts, as versions of up to 100 names. One of the names is `bench`, and
 * `latest` is its content. A directory remote has the same files, and is much quicker to push to if it is in memory.
 */
export async function crowdedRemote({client, bucket, freshUrl}, count) {
  const directory = mkdtempSync(join(existsSync('/dev/shm') ? '/dev/shm' : tmpdir(), 'sfa-bench-'))
  const remote = await openRemote(directory)
  const url = freshUrl()
  const latest = new Map()
  try {
    await inLanes([...Array(NAMES).keys()], async (first) => {
      const name = first === 0 ? 'bench' : `job-${first}`
      for (let i = first; i < count; i += NAMES) {
        latest.set(name, `artifact ${i}\n`)
        await push(remote, Readable.from([Buffer.from(latest.get(name))]), {name})
      }
    })
    await inLanes(filesOf(directory), ({path}) => {
      const Key = `${url.slice(`s3://${bucket}/`.length)}/${path}`
      return client.send(new PutObjectCommand({Bucket: bucket, Key, Body: readFileSync(join(directory, path))}))
    })
    return {url, latest: latest.get('bench')}
  } finally {
    await remote.close()
    rmSync(directory, {recursive: true})
  }
}

import {createHash} from 'node:crypto'
import type {Readable} from 'node:stream'
import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  type PutObjectCommandInput,
  type S3Client,
} from '@aws-sdk/client-s3'
import {SfaError} from '../../base/error.js'
import {randomHex} from '../../compute/hash.js'
import type {RangeRequest} from '../../objects/ranges.js'
import {throwIfAborted} from '../../platform/control.js'
import {HttpClient, readBody} from '../../platform/network/http-client.js'
import {mapAhead, toArray} from '../../platform/pipeline.js'
import {
  type Attempt,
  type Backend,
  type FileRange,
  type Guarantees,
  type ListedFile,
  type StoredFile,
  TIDY_MS,
  UNFINISHED,
} from './backend.js'
import {createClient} from './s3-client.js'
import {isBadDigest, isNoSuchKey, statusOf, toBackendError} from './s3-errors.js'

const PARALLEL_DELETES = 16
/** The most that is read from a server that answers a range with the whole file. No pack is larger. */
const WHOLE_FILE_BYTES = 128 * 1024 * 1024
/** A difference between the clocks that is allowed for in signatures. S3 refuses one of 15 minutes. */
const CLOCK_SKEW_MS = 60_000

type Condition = Pick<PutObjectCommandInput, 'IfMatch' | 'IfNoneMatch' | 'ContentMD5'>

const md5 = (bytes: Uint8Array): string => createHash('md5').update(bytes).digest('base64')
const unquoted = (tag: string): string => tag.replaceAll('"', '')

/** A bucket and a prefix in it, reached with the standard AWS credentials and endpoint settings. */
export class S3Backend implements Backend {
  readonly location: string
  readonly #bucket: string
  readonly #prefix: string
  readonly #http: HttpClient
  readonly #client: S3Client
  /** Some servers, such as some versions of Ceph, match an ETag only without its quotes. */
  #unquotesTags = false
  #tidying: Promise<void> | undefined

  private constructor(bucket: string, prefix: string, http: HttpClient, client: S3Client) {
    this.location = `s3://${bucket}/${prefix}`.replace(/\/$/, '')
    this.#bucket = bucket
    this.#prefix = prefix && `${prefix}/`
    this.#http = http
    this.#client = client
  }

  static async open(bucket: string, prefix: string, idleTimeout: number): Promise<S3Backend> {
    if (/--x-s3$/.test(bucket)) {
      throw new SfaError('usage', `${bucket} is an S3 directory bucket, which does not list its files in order`, {
        hint: 'Use a general purpose bucket.',
      })
    }
    const http = new HttpClient(idleTimeout)
    return new S3Backend(bucket, prefix, http, await createClient(http))
  }

  read(key: string, limit: number, signal?: AbortSignal): Promise<StoredFile | undefined> {
    return this.#get(key, undefined, limit, signal)
  }

  async readRange(key: string, range: FileRange, signal?: AbortSignal): Promise<Uint8Array | undefined> {
    const part = await this.#get(key, range, range.length, signal)
    if (part?.tag) range.onRevision?.(unquoted(part.tag))
    return part?.bytes
  }

  async write(key: string, bytes: Uint8Array, signal?: AbortSignal): Promise<void> {
    await this.#put(key, bytes, {}, signal)
  }

  async swap(key: string, expected: string | undefined, bytes: Uint8Array, signal?: AbortSignal): Promise<boolean> {
    const IfMatch = expected && this.#unquotesTags ? unquoted(expected) : expected
    return (await this.#put(key, bytes, expected === undefined ? {IfNoneMatch: '*'} : {IfMatch}, signal)) !== undefined
  }

  /**
   * Servers differ: some accept a condition or a checksum and ignore it. So this writes a file of its own, and then
   * makes writes to it that must fail, and one that must succeed.
   */
  async probe(signal?: AbortSignal, attempt: Attempt = (request) => request()): Promise<Guarantees> {
    const key = UNFINISHED + randomHex(16)
    const bytes = Buffer.from(key)
    const put = (condition: Condition): Promise<string | undefined> =>
      attempt(() => this.#put(key, bytes, condition, signal))
    const accepts = async (condition: Condition): Promise<boolean> => (await put(condition)) !== undefined
    const refusal = (fault: string): SfaError =>
      new SfaError('not-allowed', `${this.location} ${fault}`, {
        hint: 'It can still be read. For writing, use a server that enforces If-Match and If-None-Match on PUT.',
      })

    const [tag = '', wrongTag] = [await put({}), `"${'0'.repeat(32)}"`]
    try {
      const conditions = [{IfMatch: tag}, {IfMatch: wrongTag}, {IfNoneMatch: '*'}, {ContentMD5: md5(bytes.subarray(1))}]
      const [matched, mismatched, recreated, altered] = await Promise.all(conditions.map(accepts))
      if (mismatched || recreated || (!matched && (await accepts({IfMatch: unquoted(wrongTag)}))))
        throw refusal('ignores conditional writes, so writers would overwrite each other')
      // Where the tag is no checksum, the write with a wrong checksum may have changed it.
      const current = matched ? tag : ((await put({})) ?? '')
      this.#unquotesTags = !matched && !(await accepts({IfMatch: current}))
      if (this.#unquotesTags && !(await accepts({IfMatch: unquoted(current)})))
        throw refusal('refuses conditional writes whose condition holds')
      return {verifiesUploads: !altered}
    } finally {
      this.#tidying = this.remove([key], AbortSignal.timeout(TIDY_MS)).catch(() => undefined)
    }
  }

  clockOffset(): Promise<number | undefined> {
    return Promise.resolve(this.#http.clockOffset)
  }

  async list(prefix: string, after?: string, abortSignal?: AbortSignal): Promise<{files: ListedFile[]; more: boolean}> {
    const input = {Bucket: this.#bucket, Prefix: this.#prefix + prefix, StartAfter: after && this.#prefix + after}
    const files: ListedFile[] = []
    for (let ContinuationToken: string | undefined; ;) {
      const command = new ListObjectsV2Command({...input, ContinuationToken})
      const page = await this.#call(abortSignal, () => this.#client.send(command, {abortSignal}))
      // A reply that was cut off, or is no listing at all, must not read as "nothing here".
      if (page.IsTruncated === undefined)
        throw new SfaError('unavailable', `${this.location} sent an incomplete listing`)
      for (const {Key = '', Size = 0, LastModified, ETag} of page.Contents ?? []) {
        const modified = LastModified?.getTime() ?? NaN
        if (!Key.endsWith('/')) files.push({key: Key.slice(this.#prefix.length), size: Size, modified, tag: ETag})
      }
      // S3 may send an empty page that is not the last.
      if (files.length > 0 || !page.IsTruncated) return {files, more: page.IsTruncated}
      if (page.NextContinuationToken === undefined || page.NextContinuationToken === ContinuationToken) {
        throw new SfaError('unavailable', `${this.location} sent a listing that cannot be continued`)
      }
      ContinuationToken = page.NextContinuationToken
    }
  }

  /** Makes one request for each key, because the batch call needs a checksum header on which servers disagree. */
  async remove(keys: readonly string[], abortSignal?: AbortSignal): Promise<void> {
    const removeOne = (key: string): Promise<unknown> =>
      this.#call(abortSignal, () => this.#client.send(new DeleteObjectCommand(this.#object(key)), {abortSignal}))
    await toArray(mapAhead(keys, PARALLEL_DELETES, removeOne))
  }

  async close(): Promise<void> {
    await this.#tidying
    await this.#http.close()
  }

  #get(
    key: string,
    range: RangeRequest | undefined,
    limit: number,
    abortSignal?: AbortSignal,
  ): Promise<StoredFile | undefined> {
    const input = {...this.#object(key), Range: range && `bytes=${range.offset}-${range.offset + range.length - 1}`}
    return this.#call(abortSignal, async () => {
      try {
        const {Body, ContentLength, ContentRange, ETag} = await this.#client.send(new GetObjectCommand(input), {
          abortSignal,
        })
        const read = (most: number): Promise<Uint8Array> =>
          readBody(Body as Readable, this.location, most, ContentLength, range?.into)
        // HTTP lets a server, or a proxy before it, ignore a range.
        const bytes =
          range && ContentRange === undefined
            ? (await read(WHOLE_FILE_BYTES)).subarray(range.offset, range.offset + range.length)
            : await read(limit)
        return {bytes, tag: ETag ?? ''}
      } catch (error) {
        if (statusOf(error) === 416) return {bytes: new Uint8Array(), tag: ''}
        if (isNoSuchKey(error)) return undefined
        throw error
      }
    })
  }

  /**
   * Returns the file's new tag, or undefined if the condition does not hold. With Content-MD5, the storage refuses a body
   * that was changed on its way, and keeps what it had.
   */
  #put(key: string, Body: Uint8Array, condition: Condition, abortSignal?: AbortSignal): Promise<string | undefined> {
    const input = {...this.#object(key), Body, ContentMD5: md5(Body), ...condition}
    return this.#call(abortSignal, async () => {
      try {
        return (await this.#client.send(new PutObjectCommand(input), {abortSignal})).ETag ?? ''
      } catch (error) {
        const isUnmet = condition.ContentMD5 ? isBadDigest(error) : statusOf(error) === 412 || isNoSuchKey(error)
        if (isUnmet && Object.keys(condition).length > 0) return undefined
        throw error
      }
    })
  }

  #object(key: string): {Bucket: string; Key: string} {
    return {Bucket: this.#bucket, Key: this.#prefix + key}
  }

  /** Makes a request, and once more if its refusal has shown that it was signed with the wrong time. */
  async #call<T>(signal: AbortSignal | undefined, request: () => Promise<T>): Promise<T> {
    const {config} = this.#client
    const signedWith = (config.systemClockOffset = this.#http.clockOffset ?? 0)
    try {
      return await request().catch((error: unknown) => {
        config.systemClockOffset = this.#http.clockOffset ?? 0
        const isSkewed = Math.abs(config.systemClockOffset - signedWith) > CLOCK_SKEW_MS
        if (isSkewed && [400, 401, 403].includes(statusOf(error) ?? 0)) return request()
        throw error
      })
    } catch (error) {
      throwIfAborted(signal)
      throw toBackendError(this.location, error as Error)
    }
  }
}

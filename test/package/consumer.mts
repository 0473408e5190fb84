import {readFileSync} from 'node:fs'
import {cat, type ErrorCode, openStore, type Progress, pull, push, type PushResult, SfaError} from 'sfa'
import {type VerifiedCheckpoint, verifyCheckpoint} from 'sfa/verify'

const phases = new Set<string>()
const store = await openStore({path: 'library-store'})
try {
  const pushed: PushResult = await push(store, 'sample', {
    signal: new AbortController().signal,
    onProgress: ({phase}: Progress) => phases.add(phase),
    threads: 2,
  })
  await pull(store, pushed.id, 'from-library', {threads: 2})

  let text = ''
  for await (const bytes of cat(store, 'sample:notes.txt')) text += new TextDecoder().decode(bytes)

  let code: ErrorCode | undefined
  try {
    // @ts-expect-error A duration is a number. If the declarations were `any`, this line would not be an error.
    await push(store, 'sample', {ttl: '14d'})
  } catch (error) {
    if (error instanceof SfaError) code = error.code
  }
  const keys = [readFileSync('signer.pub', 'utf8')]
  const {checkpoint}: VerifiedCheckpoint = verifyCheckpoint(readFileSync('checkpoint.json'), keys)
  console.log(JSON.stringify({files: pushed.files, progressed: phases.size > 0, text, code, task: checkpoint.task}))
} finally {
  await store.close()
}

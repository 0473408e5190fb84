// The words in errors and warnings that name a command line's flags, for the layers below `artifacts/`. Those layers say
// which advice applies, and know no flag themselves.

/** The flag that sets one of the library's options: `maxBytes` gives `--max-bytes`. */
export const flagOf = (option: string): string =>
  `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`

export const ADVICE = {
  changingInput: 'Push once whatever writes it has finished, or leave it out with --exclude.',
  withheldInput: '--all stores it.',
  streamInput: 'To store a stream, pipe it to `sfa push - --name NAME`.',
  longPath:
    'The limit counts from "/", so use a directory with a shorter path. A push can leave it out with --exclude.',
  differingFiles: 'Nothing was written. Pass --overwrite to replace what differs.',
  foreignFile:
    'Nothing was written. Have it moved away. If the artifact lacks it, you can also leave it: narrow --exact with --only GLOB, or use --overwrite.',
  alteredExport: 'Export it again with `sfa checkpoint export TASK --output FILE`, and copy that file unchanged.',
  alteredAttestation: 'Export it again with `sfa attestation REF --output FILE`, and copy that file unchanged.',
  longCheckpoint: 'Store long text as an artifact, and pass it with --artifact.',
  limitedKey: 'Give the key alone, or leave out --task and --name.',
  storeAsRemote: 'Use it with --store, or share it with `sfa serve`.',
  repairOnServer: 'Run `sfa repair --local` on the server, with --store for the store that it serves.',
  upgradeForWideFrames: 'An sfa that has no `gc --aggressive` will refuse to open it, so upgrade those that use it.',
  compactStoreLater: 'Run `sfa gc --compact` again when it has finished.',
  compactRemoteLater: 'Run `sfa gc --compact` again when no push or other gc is running.',
  killedWriter: 'One that was killed counts as running for 24 hours.',
}

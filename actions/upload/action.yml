name: Upload an artifact with sfa
description: Stores files as an artifact of this run, in place of actions/upload-artifact.
inputs:
  name:
    description: The artifact's name within the run.
    default: artifact
  path:
    description: Files, directories and globs, one a line. A line that starts with ! excludes.
    required: true
  if-no-files-found:
    description: What to do if path matches no file. One of warn, error and ignore.
    default: warn
  retention-days:
    description: Days until gc may remove it. 0 means the repository's setting.
  compression-level:
    description: 0 to 9. It has no effect, since sfa chooses how to compress.
  overwrite:
    description: Replace an artifact of this name. A rerun replaces its own without this.
    default: 'false'
  include-hidden-files:
    description: Also store files and directories whose names start with a dot.
    default: 'false'
  archive:
    description: With false, path must match one file, whose name becomes the artifact's.
    default: 'true'
  remote:
    description: The remote, as s3://…, https://… or a directory. By default SFA_REMOTE, which the setup action sets.
  include-credentials:
    description: Also store .git, .env, private keys and other credential files, which sfa withholds.
    default: 'false'
  sign:
    description: Attest it with SFA_SIGNING_KEY, and with the commit if that is known.
    default: 'false'
  pin:
    description: Keep it for ever under this label, such as release/v1.2.
  move-pin:
    description: Move the pin if it points at something else.
    default: 'false'
  matrix:
    description: Tells the legs of a matrix apart, so that a rerun replaces only its own artifact. Leave it as it is.
    default: ${{ toJSON(matrix) }}
  caller:
    description: Any text that differs between the calls of this workflow in one run. Only a runner other than GitHub's needs it.
outputs:
  artifact-id:
    description: The artifact's id, for artifact-ids and as a REF.
  artifact-url:
    description: The remote's address, then a hash sign and the version. It is not a web page.
  artifact-digest:
    description: The SHA-256 that names the content.
  ref:
    description: The version, as a REF for the sfa command.
  pin:
    description: The pin, as a REF for the sfa command.
runs:
  using: node24
  main: main.js

name: Merge artifacts with sfa
description: Joins artifacts of this run without moving their content, in place of actions/upload-artifact/merge.
inputs:
  name:
    description: The result's name within the run.
    default: merged-artifacts
  pattern:
    description: A glob of the names to merge.
    default: '*'
  separate-directories:
    description: Put each artifact in a directory of its name.
    default: 'false'
  delete-merged:
    description: Hide the parts from downloads. A rerun of this merge still finds them.
    default: 'false'
  retention-days:
    description: Days until gc may remove it. 0 means the repository's setting.
  compression-level:
    description: 0 to 9. It has no effect, since sfa chooses how to compress.
  include-hidden-files:
    description: Must be true if a part has files whose names start with a dot.
    default: 'false'
  remote:
    description: The remote, as s3://…, https://… or a directory. By default SFA_REMOTE, which the setup action sets.
  expect:
    description: Fail unless there are exactly this many artifacts.
  if-missing:
    description: What to do if no artifact matches, or one that does has been removed. One of error, warn and ignore.
    default: error
  signed:
    description: Refuse unless a key in SFA_TRUSTED_KEYS attests each part.
    default: 'false'
  signer:
    description: Refuse unless this public key attests each part. An empty value is an error.
    default: none
  commit:
    description: Refuse unless each part is attested for this commit. An empty value is an error.
    default: none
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

name: Ackid
description: Runs a Kafka or NATS JetStream consumer under faults, and writes the findings to the job's summary

inputs:
  subject:
    description: The file that describes your consumer
    default: subject.toml
  options:
    description: Further words for `ackid run`, split at white space, such as `--shard 1/2`
    default: ''
  out:
    description: The folder for the reports, histories and logs
    default: ackid-run
  version:
    description: The tag of the release to install, or `installed` for the `ackid` on the path. By default the action's own tag.
    default: ''

outputs:
  exit-code:
    description: That of `ackid run`
    value: ${{ steps.certify.outputs.exit-code }}

runs:
  using: composite
  steps:
    - if: inputs.version != 'installed'
      shell: bash
      env:
        RELEASE: ${{ github.server_url }}/${{ github.action_repository }}/releases/download/${{ inputs.version || github.action_ref }}
      run: |
        "$GITHUB_ACTION_PATH/release/install" "$RELEASE" "$RUNNER_TEMP/ackid"
        echo "$RUNNER_TEMP/ackid" >>"$GITHUB_PATH"

    - id: certify
      shell: bash
      env:
        SUBJECT: ${{ inputs.subject }}
        OPTIONS: ${{ inputs.options }}
        OUT: ${{ inputs.out }}
      run: '"$GITHUB_ACTION_PATH/release/certify"'

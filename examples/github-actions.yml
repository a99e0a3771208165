# Certifies a consumer on every push. Copy it to .github/workflows/, and set the repository
# variables ACKID_REPOSITORY (the git URL of Ackid) and ACKID_REVISION (the commit to use).
name: conformance
on: [push, pull_request]

permissions:
  contents: read

jobs:
  ackid:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4

      - name: Restore Ackid
        id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/ackid
          key: ackid-${{ runner.os }}-${{ runner.arch }}-${{ vars.ACKID_REVISION }}

      - name: Install Ackid
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          REPOSITORY: ${{ vars.ACKID_REPOSITORY }}
          REVISION: ${{ vars.ACKID_REVISION }}
        run: |
          rustup toolchain install stable --profile minimal
          cargo +stable install --git "$REPOSITORY" --rev "$REVISION" ackid --locked

      # Build your consumer here.

      # The verdict is that of the merged run.
      - name: Certify
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: ackid run --subject subject.toml --backend containers --shard "$SHARD" --out ackid-run || [ $? != 2 ]

      - name: Keep the reports, histories and logs
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: ackid-run-${{ matrix.shard }}
          path: ackid-run

  verdict:
    needs: ackid
    # A job that is skipped would count as passed.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - name: Restore Ackid
        uses: actions/cache/restore@v4
        with:
          path: ~/.cargo/bin/ackid
          key: ackid-${{ runner.os }}-${{ runner.arch }}-${{ vars.ACKID_REVISION }}
          fail-on-cache-miss: true

      - uses: actions/download-artifact@v4
        with:
          pattern: ackid-run-*

      - name: Merge the shards
        run: ackid merge ackid-run-* --out merged

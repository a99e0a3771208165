name: release
on:
  push:
    tags: ['v[0-9]+.[0-9]+.[0-9]+']

permissions:
  contents: read

jobs:
  program:
    strategy:
      matrix:
        # The oldest Ubuntu on offer, since a program needs the C library that it was built on, or a later one.
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4

      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false

      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 21

      # macOS has no OpenSSL of its own.
      - if: runner.os == 'macOS'
        run: echo OPENSSL_STATIC=1 >>"$GITHUB_ENV"

      - name: Build
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 build --release --locked --package ackid
          test "$(target/release/ackid --version)" = "ackid ${GITHUB_REF_NAME#v}"
          release/package target/release/ackid "$TARGET" dist

      - name: Run a scenario on each broker from the archive
        run: |
          release/install "file://$PWD/dist" "$RUNNER_TEMP/bin"
          "$RUNNER_TEMP/bin/ackid" run '*/crash/kill-mid-call' --backend local

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  publish:
    needs: program
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4

      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false

      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true

      - name: Build, try and push the image
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          release/install "file://$PWD/dist" "$RUNNER_TEMP/bin"
          release/build-image "$RUNNER_TEMP/bin/ackid" docker --tag "$image"
          docker run --rm --init --network none "$image" run '*/crash/kill-mid-call'
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$image"

      - name: Publish the archives
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes 'CHANGELOG.md says what has changed.'

name: ci
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The script installs Debian packages as root, and starts containers of its own.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init --volume /var/lib/containers
    steps:
      - name: Install Java, Maven and Python
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends openjdk-17-jdk-headless maven python3-venv

      - uses: actions/checkout@v4

      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false

      - uses: actions/setup-node@v4
        with:
          node-version: lts/*

      - name: Check everything
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          .ci/run

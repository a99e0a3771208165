# GitHub has these runners, and actionlint does not know them yet.
self-hosted-runner:
  labels: [macos-15-intel]

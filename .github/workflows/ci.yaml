name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # The lab's real node needs root, Debian's packages and namespaces of its own.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    env:
      CARGO_INCREMENTAL: "0"
      SUBLET_LAB_REQUIRE_REAL_NODE: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup component add clippy rustfmt
      - run: .ci/run

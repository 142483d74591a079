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
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The last one is `python3`; scripts/test-versions finds the others.
          python-version: |
            3.14
            3.13
            3.11
      - name: Install Rust, with the standard library that scripts/check-macos needs
        run: rustup toolchain install stable --profile minimal --component clippy,rustfmt --target aarch64-apple-darwin
      - name: Install restic, and rclone to serve it a repository
        run: sudo apt-get update && sudo apt-get install --yes restic rclone
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            target
          key: cargo-${{ runner.os }}-${{ hashFiles('Cargo.lock') }}
      - name: Run as root, which may make the namespaces that keep Hermes offline and mount file systems
        run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run
      - name: Hand the build back, for the cache
        if: always()
        run: sudo chown --recursive "$USER" ~/.cargo .

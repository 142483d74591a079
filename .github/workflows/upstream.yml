name: Upstream's main

on:
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:

# This job runs code that we have not read. It gets no secrets, and leaves no cache for other jobs.
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.13
            3.14
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal
      - name: Install restic, and rclone to serve it a repository
        run: sudo apt-get update && sudo apt-get install --yes restic rclone
      - name: Install Hermes from a checkout, as its users do
        run: |
          git clone --depth 1 https://github.com/NousResearch/hermes-agent.git "$RUNNER_TEMP/hermes"
          git -C "$RUNNER_TEMP/hermes" log -1 --format='Hermes at %H (%cs)' | tee -a "$GITHUB_STEP_SUMMARY"
          python3.14 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --editable "$RUNNER_TEMP/hermes" pytest aiohttp
          echo "HERMES_TEST_PYTHON=$RUNNER_TEMP/venv/bin/python" >>"$GITHUB_ENV"
      # As root, which may make the namespaces that keep Hermes offline and mount file systems.
      - name: Every symbol is found, and a chat has every feature
        run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" scripts/test -k "test_symbols_on_any_hermes or test_the_hermes_under_test"
      - name: The other tests
        if: ${{ !cancelled() }}
        continue-on-error: true
        run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" scripts/test --quiet --numprocesses 3 --dist worksteal

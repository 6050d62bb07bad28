name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest supported versions, then the newest Optuna.
          - { python: "3.10", constraint: "optuna==4.0.*" }
          - { python: "3.11", constraint: "optuna" }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: echo '${{ matrix.constraint }}' > "$RUNNER_TEMP/constraints.txt"
      - run: .ci/run
        env:
          PIP_CONSTRAINT: ${{ runner.temp }}/constraints.txt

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
          # The oldest Python and Optuna, then the newest Optuna.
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

  lowest-versions:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - run: .github/lowest-versions.sh > "$RUNNER_TEMP/lowest.txt"
      - run: pip install -c "$RUNNER_TEMP/lowest.txt" -e ".[ray,tensorboard,torch,train,wandb,yahpo]" hypothesis pytest
      # The pickles and decisions in tests/compat were recorded under NumPy 2.
      - run: python -m pytest -q -m "not slow" --ignore tests/compat
      - run: python -m pytest -q tests/cli/test_demo.py

# zonemesh's own checks.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: lint and test, python: "3.11", plugins: "" }
          - { name: live tests on the official plugins, python: "3.13", plugins: download }
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - uses: actions/cache@v4
        with:
          path: ~/.cache/zonemesh
          key: sandbox-${{ hashFiles('zonemesh/sandbox/*.py') }}
          restore-keys: sandbox-
      - if: matrix.plugins == ''
        run: .ci/run
      - if: matrix.plugins != ''
        env:
          ZONEMESH_TEST_PLUGINS: ${{ matrix.plugins }}
          GITHUB_TOKEN: ${{ github.token }} # Pulumi downloads plugins from GitHub, which limits anonymous calls
        run: make install && venv/bin/pytest -m live --numprocesses 2 --dist worksteal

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
          - { name: lint and test, plugins: "" }
          - { name: live tests on the official plugins, plugins: download }
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
          cache: pip
      - uses: actions/setup-java@v6
        with:
          distribution: temurin
          java-version: 25
      - uses: actions/cache@v6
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

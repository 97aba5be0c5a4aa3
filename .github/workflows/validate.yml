# Annotates the problems of a pull request's manifests. Its end starts plan.yml.
#
# This runs the pull request's own code, so it gets no secret and can write nothing.
name: Validate

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: validate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  validate:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2 # the merge, and the base as its first parent
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make install
      - name: Check each environment, and the change to it
        run: |
          failed=0
          for folder in stacks/*; do
            [[ -d $folder ]] || continue
            # A folder without an Environment, before or after, is only there to be included.
            git grep -qE '\bkind\W+Environment\b' HEAD HEAD^ -- "$folder" || continue
            venv/bin/zonemesh validate "$folder" --github && venv/bin/zonemesh plan "$folder" --base HEAD^ || failed=1
          done
          exit "$failed"

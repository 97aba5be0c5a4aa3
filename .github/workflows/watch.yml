# Fails when a server was changed by hand, or a client secret nears its expiry. It changes nothing.
# Off until the repository variable ZONEMESH_ENVIRONMENTS lists environments, such as ["dev", "prod"].
name: Watch

on:
  schedule:
    - cron: "23 5 * * *"
  workflow_dispatch:

permissions: {}

jobs:
  watch:
    if: vars.ZONEMESH_ENVIRONMENTS != '' && github.ref == 'refs/heads/main'
    strategy:
      fail-fast: false
      matrix:
        environment: ${{ fromJSON(vars.ZONEMESH_ENVIRONMENTS || '[""]') }}
    permissions:
      contents: read
    uses: ./.github/workflows/connected.yml
    with:
      environment: ${{ matrix.environment }}
      task: watch
    secrets: inherit

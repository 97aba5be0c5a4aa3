# Deploys what is merged, one run at a time for each environment.
# Off until the repository variable ZONEMESH_ENVIRONMENTS lists environments, such as ["dev", "prod"].
name: Up

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      environment:
        description: The environment to deploy
        type: string
        required: true
      confirm-removal:
        description: Allow removing a zone or a large share of a stack
        type: boolean

permissions: {}

jobs:
  up:
    if: vars.ZONEMESH_ENVIRONMENTS != '' && github.ref == 'refs/heads/main'
    strategy:
      fail-fast: false
      matrix:
        environment: >-
          ${{ fromJSON(inputs.environment && format('[{0}]', toJSON(inputs.environment))
          || vars.ZONEMESH_ENVIRONMENTS || '[""]') }}
    concurrency:
      group: up-${{ matrix.environment }}
      cancel-in-progress: false
    permissions:
      contents: read
    uses: ./.github/workflows/connected.yml
    with:
      environment: ${{ matrix.environment }}
      task: up
    secrets: inherit

# Comments with Pulumi's real preview, for branches of this repository. Forks get the plan alone.
# Off until the repository variable ZONEMESH_ENVIRONMENTS lists environments, such as ["dev", "prod"].
name: Preview

on:
  pull_request:

permissions: {}

concurrency:
  group: preview-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  preview:
    if: >-
      vars.ZONEMESH_ENVIRONMENTS != '' && github.actor != 'dependabot[bot]'
      && github.event.pull_request.head.repo.full_name == github.repository
    strategy:
      fail-fast: false
      matrix:
        environment: ${{ fromJSON(vars.ZONEMESH_ENVIRONMENTS || '[""]') }}
    permissions:
      contents: read
    uses: ./.github/workflows/connected.yml
    with:
      environment: ${{ matrix.environment }}
      task: preview
    secrets: inherit

  comment:
    needs: preview
    if: ${{ !cancelled() && needs.preview.result != 'skipped' }}
    permissions:
      pull-requests: write
    uses: ./.github/workflows/comment.yml
    with:
      topic: preview
      pull: ${{ github.event.pull_request.number }}
      commit: ${{ github.event.pull_request.head.sha }}

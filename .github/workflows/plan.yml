# Comments on each pull request with its plan.
#
# This runs the base branch's code. Of the pull request it takes only the files under stacks/, and reads them as data.
# So a fork can neither run anything here nor forge the comment. Keep it that way: add no secret and no cache.
name: Plan

on:
  pull_request_target:

permissions: {}

concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.ref }}
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: make install
      - name: Take the manifests as they would be after the merge
        env:
          PROPOSED: ${{ github.event.pull_request.head.sha }}
        run: |
          git fetch --quiet origin "$PROPOSED"
          # A conflict still gives a tree, and the plan then reports its markers.
          merged=$(git merge-tree --write-tree HEAD "$PROPOSED" | sed -n 1p)
          git restore --source "$merged" -- stacks
      - name: Plan each environment
        run: |
          mkdir "$RUNNER_TEMP/reports"
          failed=0
          for folder in stacks/*; do
            name=${folder#stacks/}
            [[ -d $folder && ! -L $folder && ! -L stacks && $name =~ ^[A-Za-z0-9._-]+$ ]] || continue
            venv/bin/zonemesh validate "$folder" --github || failed=1
            status=0
            venv/bin/zonemesh plan "$folder" --markdown --exit-code >"$RUNNER_TEMP/report" 2>/dev/null || status=$?
            [[ $status != 1 ]] || failed=1
            tee -a "$GITHUB_STEP_SUMMARY" <"$RUNNER_TEMP/report" >"$RUNNER_TEMP/reports/$name.$status.md"
          done
          exit "$failed"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report-plan
          path: ${{ runner.temp }}/reports
          retention-days: 1

  comment:
    needs: plan
    if: ${{ !cancelled() }}
    permissions:
      pull-requests: write
    uses: ./.github/workflows/comment.yml
    with:
      topic: plan

# Comments on each pull request with its plan, once validate.yml has run on it.
#
# This runs the base branch's code, and reads the pull request's files as data, in a folder apart.
# So a fork can neither run anything here nor forge the comment. Keep it that way: add no secret and no cache, and
# take no artifact of the run that started this one.
name: Plan

on:
  workflow_run:
    workflows: [Validate]
    types: [completed]

permissions: {}

concurrency:
  group: plan-${{ github.event.workflow_run.head_sha }}

jobs:
  find:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: read
    outputs:
      number: ${{ steps.find.outputs.number }}
      base: ${{ steps.find.outputs.base }}
    steps:
      - id: find
        name: Find the open pull request that still ends in this commit
        uses: actions/github-script@v9
        with:
          # The event names no pull request that comes from a fork.
          script: |
            const run = context.payload.workflow_run;
            const head = `${run.head_repository.owner.login}:${run.head_branch}`;
            const pulls = await github.paginate(github.rest.pulls.list, { ...context.repo, head });
            const pull = pulls.find((one) => one.head.sha === run.head_sha);
            core.setOutput("number", pull?.number ?? "");
            core.setOutput("base", pull?.base.ref ?? "");

  plan:
    needs: find
    if: needs.find.outputs.number != ''
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ needs.find.outputs.base }}
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make install
      - name: Take all files as they would be after the merge
        env:
          PROPOSED: ${{ github.event.workflow_run.head_sha }}
        run: |
          git fetch --quiet origin "$PROPOSED"
          # A conflict still gives a tree, and the plan then reports its markers.
          merged=$(git merge-tree --write-tree HEAD "$PROPOSED" | sed -n 1p)
          git worktree add --quiet --detach "$RUNNER_TEMP/proposed" HEAD
          git -C "$RUNNER_TEMP/proposed" read-tree --reset -u "$merged"
      - name: Plan each environment
        working-directory: ${{ runner.temp }}/proposed
        run: |
          zonemesh=$GITHUB_WORKSPACE/venv/bin/zonemesh
          environment='\bkind\W+Environment\b'
          mkdir "$RUNNER_TEMP/reports"
          failed=0
          for folder in stacks/*; do
            name=${folder#stacks/}
            [[ -d $folder && ! -L $folder && ! -L stacks && $name =~ ^[A-Za-z0-9._-]+$ ]] || continue
            # A folder without an Environment, before or after, is only there to be included.
            git grep -qE "$environment" -- "$folder" || git grep -qE "$environment" HEAD -- "$folder" || continue
            status=0
            "$zonemesh" plan "$folder" --markdown --exit-code >"$RUNNER_TEMP/report" 2>/dev/null || status=$?
            [[ $status != 1 ]] || failed=1
            tee -a "$GITHUB_STEP_SUMMARY" <"$RUNNER_TEMP/report" >"$RUNNER_TEMP/reports/$name.$status.md"
          done
          exit "$failed"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report-plan
          path: ${{ runner.temp }}/reports
          retention-days: 1

  comment:
    needs: [find, plan]
    if: ${{ !cancelled() && needs.plan.result != 'skipped' }}
    permissions:
      pull-requests: write
    uses: ./.github/workflows/comment.yml
    with:
      topic: plan
      pull: ${{ needs.find.outputs.number }}
      commit: ${{ github.event.workflow_run.head_sha }}

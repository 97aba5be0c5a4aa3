# Puts the calling run's reports on its pull request: one comment for each environment, edited in place.
# A report is named <environment>.<exit status>.md. One without changes only updates a comment that exists.
name: Comment

on:
  workflow_call:
    inputs:
      topic:
        type: string
        required: true
      pull:
        description: The pull request's number
        type: string
        required: true
      commit:
        description: The commit that the reports are about
        type: string
        required: true

jobs:
  comment:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: report-*
          merge-multiple: true
          path: reports
      - uses: actions/github-script@v9
        env:
          TOPIC: ${{ inputs.topic }}
          PULL: ${{ inputs.pull }}
          COMMIT: ${{ inputs.commit }}
        with:
          script: |
            const fs = require("fs");
            const pull = { ...context.repo, issue_number: Number(process.env.PULL) };
            const comments = await github.paginate(github.rest.issues.listComments, pull);
            const log = `${context.serverUrl}/${pull.owner}/${pull.repo}/actions/runs/${context.runId}`;
            for (const file of fs.existsSync("reports") ? fs.readdirSync("reports").slice(0, 20) : []) {
              const [, environment, status] = file.match(/^([\w.-]+)\.(\d+)\.md$/) ?? [];
              if (!environment) continue;
              const marker = `<!-- zonemesh ${process.env.TOPIC} ${environment} -->`;
              const report = fs.readFileSync(`reports/${file}`, "utf8") || `The ${process.env.TOPIC} failed.`;
              const body = `${marker}\n${report}\n\n<sub>For ${process.env.COMMIT}. [Log](${log})</sub>`;
              const ours = comments.find((c) => c.user?.login === "github-actions[bot]" && c.body.startsWith(marker));
              if (ours) await github.rest.issues.updateComment({ ...context.repo, comment_id: ours.id, body });
              else if (status !== "0") await github.rest.issues.createComment({ ...pull, body });
            }

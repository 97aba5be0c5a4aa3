# One job with an environment's credentials. They are named here, and nowhere else.
name: Connected

on:
  workflow_call:
    inputs:
      environment:
        description: The folder under stacks/
        type: string
        required: true
      task:
        description: preview, up or watch
        type: string
        required: true

jobs:
  run:
    name: ${{ inputs.task }} ${{ inputs.environment }}
    runs-on: ${{ vars.ZONEMESH_RUNNER || 'ubuntu-latest' }}
    # A preview runs a branch's code, so it has a GitHub environment of its own, with its own rules of protection.
    environment: ${{ inputs.environment }}${{ inputs.task == 'preview' && '-preview' || '' }}
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: pulumi/actions@v7 # without a command, it only installs the CLI
      - run: make install
      - name: zonemesh ${{ inputs.task }}
        env:
          NAME: ${{ inputs.environment }}
          TASK: ${{ inputs.task }}
          CONFIRM: ${{ github.event.inputs.confirm-removal }}
          PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          SECRETS_PROVIDER: ${{ vars.PULUMI_SECRETS_PROVIDER }}
          # The config file of a stack that is made here is not committed, so later runs learn its key from the state.
          PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER: "true"
          # Add the credentials of a bucket that holds the state, and each $<env:NAME> of the manifests.
        run: |
          # A missing secret arrives empty, and Pulumi would encrypt a new stack with that.
          [[ -n $PULUMI_CONFIG_PASSPHRASE ]] || unset PULUMI_CONFIG_PASSPHRASE
          status=0
          case $TASK in
            preview)
              mkdir "$RUNNER_TEMP/reports"
              venv/bin/zonemesh preview "stacks/$NAME" --markdown --exit-code >"$RUNNER_TEMP/report" || status=$?
              tee -a "$GITHUB_STEP_SUMMARY" <"$RUNNER_TEMP/report" >"$RUNNER_TEMP/reports/$NAME.$status.md"
              [[ $status != 2 ]] || status=0
              ;;
            up)
              options=(--yes)
              [[ -z $SECRETS_PROVIDER ]] || options+=(--secrets-provider "$SECRETS_PROVIDER")
              [[ $CONFIRM != true ]] || options+=(--confirm-removal)
              venv/bin/zonemesh up "stacks/$NAME" "${options[@]}"
              ;;
            watch)
              venv/bin/zonemesh drift "stacks/$NAME" --exit-code || status=$?
              venv/bin/zonemesh secrets remind "stacks/$NAME" --exit-code || status=$?
              ;;
          esac
          exit "$status"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && inputs.task == 'preview' }}
        with:
          name: report-${{ inputs.environment }}
          path: ${{ runner.temp }}/reports
          retention-days: 1

# Copy to .github/workflows/, beside gitgate.yml. An open pull request that owes something on its
# base as that is now has a pending status `gitgate`, until its own gitgate workflow has run again.
#
# This job can write statuses, so it never checks out or runs a pull request's code.
name: gitgate-stale
on:
  push:
    branches: [main]
  workflow_run:
    workflows: [gitgate]
    types: [completed]
  # A merge that is made with a workflow's token starts neither of those. That workflow can call
  # `gh workflow run gitgate-stale.yml`, and otherwise the schedule finds it.
  workflow_dispatch:
  schedule:
    - cron: "7,37 * * * *"
concurrency: gitgate-stale
permissions:
  contents: read
  actions: read
  pull-requests: read
  statuses: write
jobs:
  mark:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - id: setup
        uses: OWNER/gitgate@REF
        with:
          arguments: ""
          runs: gitgate/gitgate/0 # the workflow, the job and its place in any matrix
      - name: Mark and clear
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: gitgate ci mark
      - name: Without gitgate, mark all
        if: ${{ !cancelled() && steps.setup.outcome != 'success' && github.event_name == 'push' }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          gh pr list --base "$GITHUB_REF_NAME" --limit 400 --json headRefOid --jq '.[].headRefOid' |
            while read -r head; do
              gh api --silent "repos/$GH_REPO/statuses/$head" -f context=gitgate -f state=pending \
                -f description="Stale: the target has moved, and gitgate could not start." < /dev/null
              sleep 1
            done

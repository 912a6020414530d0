# Copy to .github/workflows/, beside gitgate.yml. When the target moves, the pull requests that it
# affects get a pending status `gitgate`, until their own gitgate workflow has run again.
#
# These jobs can write statuses, so they never check out or run a pull request's code.
name: gitgate-stale
on:
  push:
    branches: [main]
  workflow_run:
    workflows: [gitgate]
    types: [completed]
permissions: {}
env:
  GH_REPO: ${{ github.repository }}
jobs:
  mark:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: read
      statuses: write
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/gitgate@REF
        with:
          arguments: ""
      - name: Mark the pull requests that the target affects
        if: ${{ !cancelled() }} # Without gitgate, all are marked.
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          open="$RUNNER_TEMP/open" result="$RUNNER_TEMP/result.json"
          gh pr list --base "$GITHUB_REF_NAME" --limit 1000 --json number,headRefOid \
            --jq '.[] | "\(.number) \(.headRefOid)"' > "$open"
          [ -s "$open" ] || exit 0
          branches=()
          while read -r number _; do
            branches+=(--branches "refs/pull/$number/head")
          done < "$open"
          gitgate check --json --target "origin/$GITHUB_REF_NAME" "${branches[@]}" > "$result" || true
          # Only a verdict spares a pull request; one that could not be judged is marked too.
          spared=$(jq -r '.branches[]?
            | select(.allowed or .verdict == "fresh" or .verdict == "irrelevant")
            | .candidate.head' "$result") || spared=
          failed=0
          while read -r _ head; do
            [[ "$spared" == *"$head"* ]] ||
              gh api --silent "repos/$GH_REPO/statuses/$head" -f context=gitgate -f state=pending \
                -f description="Stale: the target has moved. Run the gitgate workflow again." \
                < /dev/null || failed=1
          done < "$open"
          exit "$failed"
  clear:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion == 'success'
    runs-on: ubuntu-latest
    permissions:
      statuses: write
    steps:
      - name: Clear a mark that is older than the run that passed
        env:
          GH_TOKEN: ${{ github.token }}
          HEAD: ${{ github.event.workflow_run.head_sha }}
          STARTED: ${{ github.event.workflow_run.run_started_at }}
        run: |
          marked=$(gh api --paginate "repos/$GH_REPO/commits/$HEAD/status" \
            --jq '.statuses[] | select(.context == "gitgate" and .state == "pending") | .updated_at')
          if [[ -n "$marked" && "$marked" < "$STARTED" ]]; then
            gh api --silent "repos/$GH_REPO/statuses/$HEAD" -f context=gitgate -f state=success \
              -f description="Checked again since the target moved."
          fi

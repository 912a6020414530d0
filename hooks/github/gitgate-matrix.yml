# In place of gitgate.yml: splits what is owed over four jobs. Make the check `gitgate` required.
name: gitgate
on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # A change of base is an edit.
  merge_group:
  push:
    branches: [main]
permissions:
  contents: read
  actions: read # With these two, the merge queue reuses a pull request's runs.
  pull-requests: read
jobs:
  plan:
    if: github.event_name != 'push'
    runs-on: ubuntu-latest
    outputs:
      target: ${{ steps.plan.outputs.target }}
      owed: ${{ steps.plan.outputs.owed }}
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/gitgate@REF
        with:
          arguments: ""
          runs: gitgate/gitgate/0
      - id: plan
        name: Judge, and fix the target so that every shard tests one tree
        run: |
          plan="$RUNNER_TEMP/plan.json"
          gitgate check --json > "$plan" || [ $? -eq 10 ]
          jq -r '"target=\(.target.sha)", "owed=\(.allowed | not)"' "$plan" >> "$GITHUB_OUTPUT"
  shard:
    needs: plan
    if: needs.plan.outputs.owed == 'true'
    runs-on: ubuntu-latest
    strategy:
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      # Install here what the policy's verifiers need.
      - uses: OWNER/gitgate@REF
        with:
          arguments: >-
            verify --target ${{ needs.plan.outputs.target }}
            --shard ${{ matrix.shard }}/${{ strategy.job-total }}
          runs: gitgate/gitgate/0
  gitgate:
    needs: [plan, shard]
    if: always() && github.event_name != 'push' # GitHub counts a skipped job as a pass.
    runs-on: ubuntu-latest
    steps:
      - name: Pass only if nothing was owed, or every shard passed
        env:
          OWED: ${{ needs.plan.outputs.owed }}
          SHARDS: ${{ needs.shard.result }}
        run: test "$OWED" = false || test "$SHARDS" = success
      - uses: actions/checkout@v4
      - uses: OWNER/gitgate@REF
        with:
          arguments: ci join --target ${{ needs.plan.outputs.target }}
          runs: gitgate/gitgate/0
  record: # Shards leave no footprints, so the target runs in one job.
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Install here what the policy's verifiers need.
      - uses: OWNER/gitgate@REF
        with:
          runs: gitgate/gitgate/0
  share: # Gives laptops the target's runs. It can write, so it runs no test.
    needs: record
    if: ${{ !cancelled() && github.event_name == 'push' }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/gitgate@REF
        with:
          arguments: sync
          runs: gitgate/gitgate/0

# Copy to .github/workflows/, and make the check `gitgate` required.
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
  gitgate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Install here what the policy's verifiers need.
      - uses: OWNER/gitgate@REF
  share: # Gives laptops the target's runs. It can write, so it runs no test.
    needs: gitgate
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

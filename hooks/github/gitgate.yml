# Copy to .github/workflows/, and make the check `gitgate` required.
name: gitgate
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  gitgate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Install here what the policy's verifiers need.
      - uses: OWNER/gitgate@REF

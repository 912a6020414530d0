- id: gitgate
  name: gitgate
  description: Refuses a push whose assumptions the target's drift has broken.
  entry: gitgate hook pre-push
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  verbose: true  # or a warning about a push that goes through is never shown
  minimum_pre_commit_version: "3.2.0"

- id: gitgate-trailers
  name: gitgate trailers
  description: Records in each commit message the base that the work was planned against.
  entry: gitgate hook prepare-commit-msg
  language: python
  stages: [prepare-commit-msg, commit-msg]
  always_run: true
  minimum_pre_commit_version: "3.2.0"

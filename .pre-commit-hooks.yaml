- id: gitgate
  name: gitgate
  description: Refuses a push whose assumptions the target's drift has broken.
  entry: >-
    sh -c 'gitgate hook pre-push; code=$?;
    case $code in 0|2|3|10|11|130) exit $code;; esac;
    echo "gitgate: it no longer runs, so the push cannot be judged";
    echo "hint: run pre-commit clean, or take it out of .pre-commit-config.yaml"; exit 3'
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  verbose: true  # or a warning about a push that goes through is never shown
  minimum_pre_commit_version: "3.2.0"

- id: gitgate-trailers
  name: gitgate trailers
  description: Records in each commit message the base that the work was planned against.
  # Only a verdict, or Ctrl-C, stops a commit; a gitgate that cannot start does not.
  entry: >-
    sh -c 'said=$(gitgate hook prepare-commit-msg "$@" 2>&1); code=$?;
    case $code in 0|2|3|10|11|130) printf %s "$said";;
    *) echo "gitgate: skipped, as it no longer runs; run pre-commit clean, or take it out of .pre-commit-config.yaml";; esac;
    case $code in 10|11|130) exit $code;; esac' --
  language: python
  stages: [prepare-commit-msg, commit-msg]
  always_run: true
  verbose: true
  minimum_pre_commit_version: "3.2.0"

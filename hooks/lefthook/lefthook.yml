# Merge this into your lefthook.yml, copy .lefthook/ beside it, and run `lefthook install`.
# These are scripts because lefthook skips commands for a push in which it sees no new files.
assert_lefthook_installed: true # or, without lefthook, every push goes through

pre-push:
  scripts:
    gitgate:
      runner: sh
      use_stdin: true # git's list of refs; without it there is nothing to judge

prepare-commit-msg:
  scripts:
    gitgate:
      runner: sh

commit-msg:
  scripts:
    gitgate:
      runner: sh

post-commit:
  scripts:
    gitgate:
      runner: sh

post-merge:
  scripts:
    gitgate:
      runner: sh

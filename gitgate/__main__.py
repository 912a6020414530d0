"""The entry point. Hooks run all the time, so each loads as little as it can."""

import sys


def main() -> None:
    verb, *words = sys.argv[1:] or [""]
    if verb == "hook" and words == ["post-commit"]:
        from gitgate.candidate.commit_records import complete

        if complete():
            return
    elif verb == "hook" and len(words) == 1:
        from gitgate.cli import agent
        from gitgate.integrations.agents.vendors import VENDORS

        if words[0] in VENDORS:
            sys.exit(agent.hook(words[0]))
    import gc

    gc.set_threshold(200_000, 50, 100)  # Modules and the graph are many objects, and no garbage.
    if verb == "hook" and words and not any(word.startswith("-") for word in words):
        from gitgate.cli.exits import exit_after
        from gitgate.cli.git_hook import git_hook

        exit_after(lambda: git_hook(words[0], tuple(words[1:])), {})
    from gitgate.cli.main import main as command_line

    command_line()


if __name__ == "__main__":
    main()

"""The entry point. An agent's hook is answered before the command line's imports are paid for."""

import sys


def main() -> None:
    if len(sys.argv) == 3 and sys.argv[1] == "hook":
        from gitgate.cli import agent
        from gitgate.integrations.agents.vendors import VENDORS

        if sys.argv[2] in VENDORS:
            sys.exit(agent.hook(sys.argv[2]))
    import gc

    gc.set_threshold(200_000, 50, 100)  # Modules and the graph are many objects, and no garbage.
    from gitgate.cli.main import main as command_line

    command_line()


if __name__ == "__main__":
    main()

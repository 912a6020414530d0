"""The list of verbs, by group and with examples. Only the one that is run is imported."""

from importlib import import_module

import click

# Each verb with its module, and an example.
_GROUPS = {
    "Judge and land": {
        "check": ("gate", "gitgate check --for push"),
        "verify": ("gate", "gitgate verify -- pytest -q"),
        "ack": ("gate", 'gitgate ack 4f2a91c0de --reason "both edits are wanted"'),
        "land": ("land", "gitgate land --dry-run"),
        "status": ("land", "gitgate status --all"),
    },
    "Explore": {
        "affected": ("explore", "gitgate affected origin/main -z | xargs -0 -r pytest"),
        "cone": ("explore", "gitgate cone pay/retry.py::backoff"),
        "replay": ("replay", "gitgate replay --last 50"),
    },
    "Claims": {
        "approve": ("claims", "gitgate approve --head origin/retry --expires 7d"),
        "assume": ("claims", "gitgate assume api/openapi.yaml --on-change reverify"),
        "note": ("claims", 'gitgate note "vat rounds down" --on shop/tax.py::vat'),
        "recall": ("claims", "gitgate recall shop/"),
        "revoke": ("claims", 'gitgate revoke 5f1c09ab --reason "a broken runner"'),
        "sync": ("claims", "gitgate sync --pull"),
        "log": ("audit", "gitgate log 5f1c09ab"),
        "stats": ("audit", "gitgate stats --json"),
    },
    "Set up": {
        "init": ("setup", "gitgate init --agent claude"),
        "doctor": ("doctor", "gitgate doctor --json"),
        "run": ("setup", 'gitgate run -- git commit -m "Retry payments"'),
        "hook": ("hook", "gitgate hook claude < event.json"),
        "ci": ("ci", "gitgate ci save gitgate-runs"),
        "mcp": ("describe", "claude mcp add gitgate -- gitgate mcp"),
        "schema": ("describe", "gitgate schema status"),
        "completion": ("describe", 'eval "$(gitgate completion bash)"'),
    },
}
_VERBS = {name: entry for verbs in _GROUPS.values() for name, entry in verbs.items()}
_FIRST_STEPS = (
    ("gitgate check", "Judge the workspace; needs no set-up."),
    ("gitgate init", "Write a policy and install the hooks."),
    ("gitgate verify", "Run what is owed."),
    ("gitgate land", "Push, if the target has not moved since."),
)


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _VERBS:
            return None
        module, example = _VERBS[cmd_name]
        verb: click.Command = getattr(import_module(f"gitgate.cli.{module}"), cmd_name)
        verb.epilog = f"\b\nExample:\n  {example}"
        return verb

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _GROUPS.items():
            verbs = ((name, self.get_command(ctx, name)) for name in names)
            with formatter.section(title):
                formatter.write_dl([(n, v.get_short_help_str(200)) for n, v in verbs if v])
        with formatter.section("Examples"):
            formatter.write_dl(_FIRST_STEPS)

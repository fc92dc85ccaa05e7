"""The root of the `esgscore` command. Each package registers its own subcommands as entry points."""

import io
import sys
from importlib.metadata import entry_points

import click

from esgscore.errors import EsgscoreError

_TRAIN_PACKAGES = {
    "adapters", "matplotlib", "optimum", "pandas", "pycountry", "safetensors", "simplemma", "skopt", "torch",
    "transformers", "yaml",
}  # fmt: skip


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(entry_points(group="esgscore.commands").names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        found = entry_points(group="esgscore.commands", name=cmd_name)
        return next((entry.load() for entry in found), None)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when its reader, such as `head`, has gone
        except (EsgscoreError, OSError) as error:
            raise click.ClickException(str(error)) from None
        except ModuleNotFoundError as error:
            if error.name not in _TRAIN_PACKAGES:
                raise
            raise click.ClickException(
                f"this command needs {error.name}; install it from the checkout with: pip install '.[train]'"
            ) from None


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="esgscore")
def main() -> None:
    """Read climate and ESG text: relevance, topics, risk and opportunity, ESG issues and claims."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a quote in Chinese must not fail a job on a Western console

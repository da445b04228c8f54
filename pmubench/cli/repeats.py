"""Left alone, the parser keeps the last value of a repeated option and drops the others."""

from copy import copy
from typing import Any

from typer.core import TyperCommand, TyperOption

from pmubench.errors import InputError


class RefusingRepeats(TyperCommand):
    """A command that refuses two different values for an option that takes one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        typed = self._every_value(ctx, args)
        for option in self.params:
            if _takes_one(option) and len(set(typed.get(option.name, ()))) > 1:
                spelling = " or ".join([option.opts[0], *option.secondary_opts])
                raise InputError(
                    f"`pmubench {self.name}` takes one {spelling}, and was given several. "
                    "Keep one, or run it once for each."
                )
        return super().parse_args(ctx, args)

    def _every_value(self, ctx: Any, args: list[str]) -> dict[Any, Any]:
        """The arguments as they would be read if every option were repeatable."""
        options = [copy(option) for option in self.params]
        for option in filter(_takes_one, options):
            option.multiple = True
        values, _, _ = TyperCommand(self.name, params=options).make_parser(ctx).parse_args(list(args))
        return values


def _takes_one(parameter: object) -> bool:
    return isinstance(parameter, TyperOption) and not parameter.multiple

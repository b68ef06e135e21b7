"""Puts off imports and patterns that most starts never need.

Together, they can take longer than opening a model.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    import re

    import regex

T = TypeVar("T")


def export_lazily(
    package: str, modules: Mapping[str, str], names: list[str]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """Returns the `__getattr__` and `__dir__` of a package that imports each class on first use.

    Args:
        package: The package's name.
        modules: For each class, its module within the package.
        names: Everything that the package exports.
    """

    def get_attribute(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return get_attribute, lambda: names


class LazyModule:
    """Stands for a module, and imports it when one of its names is first read.

    Import the real one under `TYPE_CHECKING`, so that mypy and `lint-imports` still see it.
    """

    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self.__name), attribute)


class LazyPattern:
    """Stands for a compiled pattern, and has `engine` compile it when it is first used."""

    def __init__(self, engine: str, pattern: str, flags: int) -> None:
        self.pattern, self._engine, self._flags = pattern, engine, flags

    @cached_property
    def compiled(self) -> Any:
        return import_module(self._engine).compile(self.pattern, self._flags)

    def __getattr__(self, attribute: str) -> Any:
        # The method is kept, so later calls cost no more than a real pattern's.
        return vars(self).setdefault(attribute, getattr(self.compiled, attribute))

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module(self._engine).compile, (self.pattern, self._flags)


def lazy_re(pattern: str, flags: int = 0) -> "re.Pattern[str]":
    """Replaces `re.compile` in a module that is imported at the start. Use only its methods."""
    return cast("re.Pattern[str]", LazyPattern("re", pattern, flags))


def lazy_regex(pattern: str, flags: int = 0) -> "regex.Pattern[str]":
    """Replaces `regex.compile` as `lazy_re` does `re.compile`."""
    return cast("regex.Pattern[str]", LazyPattern("regex", pattern, flags))


class LazyMapping(Mapping[str, T]):
    """A table that `make` fills when it is first read."""

    def __init__(self, make: Callable[[], Mapping[str, T]]) -> None:
        self._make = make

    @cached_property
    def _table(self) -> Mapping[str, T]:
        return self._make()

    def __getitem__(self, key: str) -> T:
        return self._table[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)

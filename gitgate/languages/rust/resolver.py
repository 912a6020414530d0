"""Names, members, and what macros make of them, as one file's links need them."""

from functools import cache

from gitgate.languages.core.facts import Kind, Use
from gitgate.languages.rust.catalogue import Catalogue
from gitgate.languages.rust.members import Members
from gitgate.languages.rust.modules import Modules
from gitgate.languages.rust.names import Globs, Item, Names, Space
from gitgate.languages.rust.vocabulary import Path, member_name, prefix_of, tagged


class Resolver:
    """Serves one file's links, as its parts remember answers without noting what they rest on."""

    def __init__(self, catalogue: Catalogue, globs: Globs) -> None:
        self._catalogue = catalogue
        self.modules = Modules(catalogue)
        self.names = Names(self.modules, globs)
        self.members = Members(self.names)
        self.template = cache(self._template)

    def macros_used(self, item: Item) -> list[Item]:
        """The repository's macros that a symbol invokes, and those that they invoke."""
        used, home = [item], self.names.home(item)
        for user in used:  # This grows.
            for ref in self.names.symbol(user).refs:
                if ref.use == Use.DECORATOR:
                    scope = self.names.home(user) if ref.parts[0] == "$crate" else home
                    found = self.names.resolve(scope, ref.parts, Space.MACRO).items
                    used += [macro for macro in found if macro not in used]
        return used[1:]

    def test_name(self, item: Item) -> str:
        """What a test is known by within its file; "" if the symbol makes no test."""
        symbol = self.names.symbol(item)
        inside = prefix_of(symbol).replace(".", "::")
        if symbol.kind == Kind.DOC:
            return f"{symbol.name.partition('@')[0].replace('.', '::')} (doctest)".strip()
        is_function, is_invocation = symbol.kind == Kind.FUNCTION, "invocation" in symbol.traits
        if is_function and "test" in symbol.traits:
            return inside + member_name(symbol)
        if not is_invocation and not (is_function and "rewritten" in symbol.traits):
            return ""
        makers = [self.names.symbol(m) for m in self.macros_used(item) if self._makes_tests(m)]
        if is_invocation and makers and all("named" in maker.traits for maker in makers):
            return inside + (tagged(symbol, "first")[0][0] or member_name(symbol))
        sounds_so = any("test" in path[-1] for path in tagged(symbol, "macro"))
        is_test = bool(makers) or sounds_so or "tests" in symbol.traits
        return inside + member_name(symbol) if is_test else ""

    def _makes_tests(self, macro: Item) -> bool:
        marks = self.names.symbol(macro).traits
        attributes = (parts[-1] for parts, use in self.template(macro) if use == Use.DECORATOR)
        return "tests" in marks or ("procedural" in marks and "test" in attributes)

    def _template(self, macro: Item) -> list[tuple[Path, Use]]:
        """The names in a macro's output, which are looked up where it is used."""
        symbol = self.names.symbol(macro)
        if "procedural" in symbol.traits:  # Any `quote!` in its crate may be part of it.
            files = self._catalogue.files_of.get(macro.path, ())
            names = [name for file in files for name in self._catalogue.quoted(file)[""]]
        else:
            names = [(ref.parts, ref.use) for ref in symbol.refs if ref.optional]
        return [(parts, use) for parts, use in dict.fromkeys(names) if parts[0] != "$crate"]

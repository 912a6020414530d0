"""What a library may call of a package, and who enters one."""

import posixpath
import re

from gitgate.languages.core.facts import Kind, Ref, Symbol, Use
from gitgate.languages.core.interface import (
    IF_UNNAMED,
    IMPORTED,
    USES_A_LIBRARY,
    code_node,
    library_node,
)
from gitgate.languages.core.linking import FileLinks
from gitgate.languages.javascript.modules import Modules, is_declaration, join
from gitgate.languages.javascript.vocabulary import CALL_NO_METHODS
from gitgate.languages.roles import Role, is_documentation, is_test_code, role_of

IS_ASIDE = re.compile(r"(^|/)(examples?|bench(marks?)?|scripts)/").search
# They find no code by themselves, and call only what they are handed.
_IS_PASSIVE = re.compile(
    r"""@(testing-library|tanstack|radix-ui|reduxjs|mui|emotion|types|vitest|jest|faker-js|hono)/.*
    | @vue/test-utils | (p?react|vue|svelte|solid-js|lit|redux|lodash|date-fns|d3)([-.].*)?
    | express|koa|hono|cors|helmet|body-parser|supertest|msw|nock|sinon|fast-check|expect(-type)?
    | zod|yup|joi|valibot|ajv|axios|ky|got|undici|node-fetch|ws|rxjs|immer|zustand|jotai|pinia
    | ramda|dayjs|luxon|moment|uuid|nanoid|clsx|classnames|tailwind-merge|tslib|semver|ms|debug
    | chalk|picocolors|commander|pino|winston|dotenv|yaml|js-yaml|jsonwebtoken|jose|bcrypt(js)?
    | pg|mysql2|(io)?redis|better-sqlite3|marked|typescript|pathe|fs-extra|bun""",
    re.VERBOSE,
).fullmatch
# A tool or another package loads these, and no library of the product's.
_IS_NOT_DISCOVERED = re.compile(
    r"\.(config|stories|story|bench)\.\w+$|(^|/)(\.\w|(src|lib)/(index|main)\.\w+$)"
).search


def is_active(package: str) -> bool:
    """Whether a package may run code that nobody handed to it."""
    return bool(package) and package not in CALL_NO_METHODS and not _IS_PASSIVE(package)


def link_entry(file: FileLinks, modules: Modules, user: Symbol, ref: Ref) -> None:
    """A use of such a package. Code that does so on import has shown itself to it."""
    home = file.tree.package_of(file.path)
    edges, library = file.edges(user.name), library_node(home)
    if library not in edges:
        edges.update([library, USES_A_LIBRARY])
        places = (join(f, t) for t in user.strings for f in (posixpath.dirname(file.path), home))
        edges.update(code_node(place) for place in places if place and modules.is_folder(place))
    is_on_import = user.kind == Kind.TYPE or (user.kind == Kind.VARIABLE and "runs" in user.traits)
    if (is_on_import or ref.use == Use.DECORATOR) and _is_product(file):
        file.links.edges[library].add(file.node(user.name))


def link_module(file: FileLinks) -> None:
    """A test may enter through another package's code; a module may be found where it lies."""
    library = library_node(file.tree.package_of(file.path))
    if file.links.tests:
        file.links.add_conditional(USES_A_LIBRARY, file.node(IMPORTED), library)
    elif _is_product(file) and not file.links.is_aside and not _IS_NOT_DISCOVERED(file.path):
        file.links.edges[library].add(file.node(IF_UNNAMED))


def _is_product(file: FileLinks) -> bool:
    path = file.path
    is_code = role_of(path) == Role.SOURCE or path.endswith(".mdx")
    is_apart = IS_ASIDE(path) or is_test_code(path) or is_documentation(path)
    return is_code and not is_apart and not is_declaration(path)

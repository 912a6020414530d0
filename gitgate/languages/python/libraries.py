"""What a library may call of the repository, and who enters one.

A library that the product shows something to on import, by a decorator, a base class or a call, is
one of its frameworks. Frameworks call each other, so they count as one. Any other library that is
not known to be passive finds only what its caller names.
"""

import re
import sys
from functools import cache

from gitgate.languages.core.facts import Kind, Ref, Symbol, Use
from gitgate.languages.core.interface import (
    EVERYTHING,
    IF_UNNAMED,
    UNNAMED_MEMBER,
    USES_A_LIBRARY,
    Links,
    Node,
    library_node,
    member_node,
)
from gitgate.languages.python import vocabulary
from gitgate.languages.python.names import Found, Names
from gitgate.languages.roles import Role, is_documentation, role_of

LIBRARY = library_node("")
# Ends of weak edges.
BUILDS_FROM_ANNOTATIONS = Node("", "<injection by annotation>")
ROUTES_REQUESTS = Node("", "<a request>")
_ANY_FRAMEWORK = Node("", "<a framework>")
INTO_A_PLUGIN = (_ANY_FRAMEWORK, ROUTES_REQUESTS)  # where a fixture from outside leads
ROUTE_TABLE = "urlpatterns"

# They find no code by themselves, and call only what they are handed.
_PASSIVE = """
    pytest _pytest pytest_asyncio pytest_mock hypothesis mock freezegun time_machine syrupy faker
    responses requests_mock respx packaging setuptools typing_extensions mypy_extensions six attr
    attrs pydantic pydantic_core pydantic_settings msgspec marshmallow jsonschema cattrs
    yaml ruamel toml tomli tomli_w tomlkit orjson ujson simplejson msgpack lxml bs4 regex chardet
    dateutil pytz tzlocal arrow pendulum humanize dotenv platformdirs more_itertools toolz tlz
    cytoolz sortedcontainers cachetools tenacity wrapt decorator psutil filelock
    requests httpx urllib3 aiohttp certifi idna anyio trio sniffio boto3 botocore redis
    psycopg psycopg2 asyncpg pymysql cryptography jwt bcrypt itsdangerous
    click typer rich tqdm colorama tabulate pygments prompt_toolkit structlog loguru
    jinja2 markupsafe mako markdown flask werkzeug fastapi starlette
    numpy scipy pandas polars pyarrow xarray dask distributed sklearn statsmodels patsy joblib
    threadpoolctl numba numexpr bottleneck sympy mpmath gmpy2 networkx torch jax cupy sparse
    matplotlib mpl_toolkits cycler seaborn PIL cv2 h5py h5netcdf netCDF4 cftime zarr numcodecs
    fsspec cloudpickle pint shapely
"""
_ACTIVE_IN_THE_STANDARD_LIBRARY = ("logging.config.",)
_INJECTS = ("fastapi.", "typer.")
_ROUTES_NOTHING = ("django.db.",)
_IS_SETTINGS = re.compile(r"(^|/)settings(\.py$|/)").search
_IS_FOR_A_TOOL = re.compile(
    r"(^|/)(noxfile|fabfile|versioneer|__main__)\.py$|^(\.[^/]+|ci|scripts|tools|bin)/"
).search
_CONFIGURES = (".yaml", ".yml", ".ini", ".conf", ".toml")
_MOST_CONFIGURATIONS = 200


@cache
def is_active(name: str) -> bool:
    """Whether the library of a dotted name may run code that nobody handed to it."""
    top = name.partition(".")[0]
    is_passive = top in _PASSIVE.split() or top in sys.stdlib_module_names or not top.isidentifier()
    return not is_passive or name.startswith(_ACTIVE_IN_THE_STANDARD_LIBRARY)


def is_for_a_tool(path: str) -> bool:
    """Whether a file serves the project's builds and docs, and no library of the product's."""
    return bool(_IS_FOR_A_TOOL(path)) or is_documentation(path)


class Libraries:
    def __init__(self, names: Names) -> None:
        self._names = names
        files = names.tree.plain.files
        paths = [p for p in files if p.endswith(_CONFIGURES) or "templates/" in p]
        paths = [path for path in paths if not is_for_a_tool(path)]
        settings = [p for p in paths if p.endswith(_CONFIGURES) and role_of(p) == Role.DATA]
        self._layout = names.tree.table(
            "for libraries",
            {
                "templates": ["some"] * any("templates/" in path for path in paths),
                "configurations": sorted(settings, key=len)[:_MOST_CONFIGURATIONS],
            },
        )

    @property
    def configurations(self) -> list[str]:
        """The data files that a library may take names from."""
        return self._layout["configurations"]

    def _add_framework(self, links: Links, library: str) -> None:
        for entry in (_entry(library, False), _entry(library, True), _ANY_FRAMEWORK):
            links.edges[entry].add(LIBRARY)
        links.edges[_entry(library, True)].add(ROUTES_REQUESTS)
        # A template may name any member of what it is given.
        member = member_node("*") if self._layout["templates"] else UNNAMED_MEMBER
        links.edges[LIBRARY].update([member, BUILDS_FROM_ANNOTATIONS, USES_A_LIBRARY])

    def link_use(
        self, links: Links, path: str, user: Symbol, ref: Ref, found: Found, is_product: bool
    ) -> None:
        """Code that uses a library enters it. A test may do so to drive a framework."""
        itself = Node(path, user.name)
        if ref.use == Use.NAMED or found.stems:
            return
        for name in found.externals:
            if name.startswith(_INJECTS):
                links.edges[itself].add(BUILDS_FROM_ANNOTATIONS)
            if not is_active(name):
                continue
            top, routes = name.partition(".")[0], not name.startswith(_ROUTES_NOTHING)
            links.edges[itself].update([USES_A_LIBRARY, _entry(top, routes)])
            if not is_product:
                links.edges[itself].update(INTO_A_PLUGIN if routes else [_ANY_FRAMEWORK])
            elif (registers := _registers(user, ref, name)) or user.kind == Kind.TYPE:
                self._add_framework(links, top)
                hooks = links.edges[ROUTES_REQUESTS if user.name == ROUTE_TABLE else LIBRARY]
                hooks.update([itself] * registers)

    def link_module(self, links: Links, path: str) -> None:
        """What a library may load of a module that is part of the product."""
        symbols = self._names.symbols(path)
        if apps := symbols.get("INSTALLED_APPS"):
            for name in {"django", *(text.partition(".")[0] for text in apps.strings)}:
                self._add_framework(links, name)
        if apps or _IS_SETTINGS(path):
            links.edges[LIBRARY].add(Node(path, EVERYTHING))
        elif vocabulary.MAIN not in symbols and role_of(path) == Role.SOURCE:
            links.edges[LIBRARY].add(Node(path, IF_UNNAMED))


def _entry(library: str, routes: bool) -> Node:
    return Node("", f"<the library {library}{', which may route' * routes}>")


def _registers(user: Symbol, ref: Ref, name: str) -> bool:
    if user.kind == Kind.FUNCTION:
        return ref.use == Use.DECORATOR and not vocabulary.SELF_CONTAINED.fullmatch(name)
    is_run = ref.use in (Use.CALL, Use.COMMAND, Use.DECORATOR, Use.WRITE)
    return is_run and user.kind != Kind.DOC

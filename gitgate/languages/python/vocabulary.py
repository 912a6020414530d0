"""The marks that Python facts use, and what gitgate knows of names outside the repository."""

import builtins
import re
from types import GeneratorType

# The first part of a reference is a global name, a module as `:name` or `:..name`, or one of:
UNKNOWN = "?"
SELF = "<self>"
CLS = "<cls>"
SUPER = "<super>"
# Later parts are attributes, or one of:
CALLED = "()"
ITEM = "[]"
ANNOTATED = "<annotated>"
STEPS = frozenset({CALLED, ITEM, ANNOTATED})

HERE = "<here>"  # `__name__` or `__package__` within a string
GIVEN = "<given>"  # text that is passed along as it came, as a parameter's is
FUTURE = "<future import>"  # which decides when annotations are evaluated
STAND_IN = "<stand-in>"  # what a test puts in the place of the real thing
MAIN = "<main>"  # the body of `if __name__ == "__main__"`
# Suffixes of the symbols that are split off a definition.
LOAD, DOC, SHAPE = "@load", "@doc", "@shape"

BUILTINS = frozenset(dir(builtins)) | {"__file__", "__path__", "__builtins__", "WindowsError"}


def _names(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.VERBOSE)


# Decorators that leave a function's parameters as they are.
KEEPS_SIGNATURE = _names(r"""
    (builtins\.)?(staticmethod|classmethod) | abc\.abstractmethod
    | typing(_extensions)?\.(final|override)
    | functools\.(cache|lru_cache|total_ordering) | contextlib\.(async)?contextmanager
""")
# Decorators that register what they decorate with nothing outside the repository.
SELF_CONTAINED = _names(r"""
    (builtins|abc|attrs?|contextlib|dataclasses|enum|functools|hypothesis|mock|numba|pydantic|pytest
    |pytest_asyncio|typing|typing_extensions|unittest|warnings|reprlib|types|mypy_extensions|zope|click|freezegun|cachetools|tenacity
    |django\.(utils|views|contrib\.auth|db|test))\..*
""")
IGNORES_DOCSTRING = _names(r"""
    (builtins|abc|attrs?|contextlib|dataclasses|enum|functools|hypothesis|mock|numba|pytest
    |pytest_asyncio|typing|typing_extensions|unittest|warnings|reprlib|types|mypy_extensions)\..*
""")
# Decorators that may answer without running the function's body.
WRAPS_UNSEEN = _names(r"(?i:(?<!never_)(?<!no_)cache(?!_control)|memo(?!ry)|lazy|jit|vectorize)")
# Base classes that call nothing of a subclass but its special methods.
PASSIVE_BASE = _names(r"""
    builtins\.(object|type|\w*(Exception|Error|Warning)) | abc\.ABC(Meta)? | enum\.\w+
    | typing(_extensions)?\.(Generic|Protocol|NamedTuple|TypedDict) | .*TestCase
""")
# Base classes through which a library calls a container's usual methods, and no others.
CONTAINER_BASE = _names(r"""
    (collections|typing)\.(?!Generic|Protocol|TypedDict)\w[\w.]*
    | builtins\.(dict|list|tuple|set|frozenset|str|bytes|int|float)
""")
MAPPING_METHODS = frozenset(dir(dict))
CONTAINER_METHODS = frozenset(m for kind in (list, set, str, int, GeneratorType) for m in dir(kind))
# Of the passive ones, those that add no attribute: a missing one is really missing.
EMPTY_BASE = _names(
    r"builtins\.object | abc\.ABC | typing(_extensions)?\.(Generic|Protocol|NamedTuple)"
)
DATACLASS = _names(r"dataclasses\.dataclass | attrs?\.(define|frozen|mutable|dataclass)")

# Methods that Python or a library calls on any object that it is handed.
IMPLICIT = _names(r"""
    __\w+__ | _(?!repr_|ipython_)\w+_
    | (set[Uu]p|tear[Dd]own|async(SetUp|TearDown))\w* | pytest_\w+
    | read(line|lines|into|able|1)? | writ(e|elines|able) | a?close | flush | seek(able)? | tell
    | fileno | isatty | keys | throw | (find|create|exec|load)_(spec|module) | filter
    | fit | transform | predict
""")
MUTATOR = _names(r"""
    (add|append|extend|insert|update|pop|remove|discard|clear|set|put|register|unregister|subscribe
    |connect|install|include|enable|disable|configure|load_dotenv|basicConfig|seed|sort|reverse
    |chdir|use|tzset|reset|init|mount)
    ([A-Z_]\w*|default|item|left|locale|context|env|limit|\w+limit|err|state)?
""")
HARMLESS_COMMAND = _names(r"""
    (builtins|pytest|functools|time\.sleep|warnings|numpy\.testing)\b.*
    | .*\.(debug|info|warning|error|exception|critical|log|assert\w*|echo|write)
""")

# Calls that reach code by a computed name. Their text arguments are recorded.
IMPORTERS = frozenset({
    *("import_module", "__import__", "importorskip", "run_module", "resolve_name"),
    *("import_string", "locate", "run_path", "spec_from_file_location", "SourceFileLoader"),
})  # fmt: skip
SPAWNERS = frozenset({
    *("run", "call", "check_call", "check_output", "Popen", "getoutput", "getstatusoutput"),
    *("system", "popen", "execv", "execvp", "execl", "execlp", "spawn", "spawnv"),
    *("create_subprocess_exec", "create_subprocess_shell"),
})  # fmt: skip
SPAWNING_MODULE = _names(r"(subprocess|os|pexpect|pty)\..* | asyncio\..*create_subprocess.*")
# Programs that do not run the repository's Python.
PLAIN_PROGRAM = _names(r"""
    git|ls|cat|echo|grep|sed|sort|diff|cp|mv|rm|mkdir|tar|gzip|uname|which|less|more|true|false|sleep
    |open|xdg-open|explorer|ffmpeg|curl|dot|ps|stty|tput
""")
# Names that read whichever members an object has: templates, introspection.
READS_ANY_MEMBER = _names(r"""
    inspect\.(getmembers\w*|classify_class_attrs) | pydoc\..* | doctest\..* | fire\..*
    | (jinja2|mako|django\.template)\..* | flask\.render_template\w* | django\.shortcuts\.render
""")
# Calls whose results hold only text that they were handed.
PASSES_TEXT_ON = frozenset({
    *("items", "keys", "values", "get", "pop", "zip", "enumerate", "sorted", "reversed"),
    *("list", "tuple", "set", "str"),
})  # fmt: skip
READS_DOCSTRING = _names(
    r"inspect\.(getdoc|getsource\w*) | pydoc\..* | doctest\..* | builtins\.help"
)
READS_ENTRY_POINTS = _names(r"""
    importlib[._]metadata\.(entry_points|distributions?) | pkg_resources\.\w*entry_\w*
    | stevedore\..* | pluggy\.PluginManager
""")

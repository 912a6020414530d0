"""The names that the language and its tools give a meaning, and how facts spell what is no name."""

import re

from gitgate.languages.core.facts import Symbol

# The first part of a reference is an identifier, MODULE and a specifier, or UNKNOWN.
MODULE = '"'
UNKNOWN = ""
INSTANCE = "#"  # after a class: one of its objects
COMMONJS = "exports"  # the symbol for `module.exports`

# What follows a symbol's name where it is not the value of that name.
TYPE = "@type"  # an interface or an alias; of a method, how it is declared
EXPORT = "@export"
KEYS = "@keys"  # an object or a namespace as a whole
TEST = "@test"


def marked(symbol: Symbol, mark: str) -> list[str]:
    """What follows `mark` in each of a symbol's traits that start with it."""
    return [t[len(mark) + 1 :] for t in symbol.traits if t.startswith(f"{mark} ")]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TESTS = _words("test it xit fit xtest specify")
SUITES = _words("describe suite xdescribe fdescribe context")
HOOKS = _words("before after beforeEach afterEach beforeAll afterAll")
MUTATORS = _words("push unshift splice pop shift sort reverse set add delete clear register")
WRAPPERS = _words("memo forwardRef observer debounce throttle memoize asyncHandler catchAsync")
LOADERS = _words("require requireActual importActual requireMock importMock")
MOCKERS = _words("mock doMock unmock doUnmock unstable_mockModule")
SUBPROCESSES = _words("child_process worker_threads cluster execa tinyexec cross-spawn zx shelljs")
TEST_PACKAGES = _words("vitest @jest/globals chai test assert")
# The language calls these with no name in sight, or every object has them.
IMPLICIT = _words("""
    constructor toString toLocaleString toJSON valueOf then next return throw handleEvent
    hasOwnProperty call apply bind
""")
NODE_MODULES = _words("""
    assert async_hooks buffer child_process cluster console constants crypto dgram
    diagnostics_channel dns domain events fs http http2 https inspector module net os path
    perf_hooks process punycode querystring readline repl stream string_decoder timers tls tty url
    util v8 vm wasi worker_threads zlib
""")
CALL_NO_METHODS = TEST_PACKAGES | NODE_MODULES | SUBPROCESSES  # of what they are given
_GLOBALS = (TESTS | SUITES | HOOKS) | _words("""
    globalThis global window self document navigator location history console process module
    exports require arguments undefined NaN Infinity eval isNaN isFinite parseInt parseFloat fetch
    atob btoa escape unescape performance crypto structuredClone queueMicrotask localStorage
    sessionStorage alert confirm getComputedStyle addEventListener postMessage customElements
    importScripts onmessage expect jest vi const
    Object Function Boolean Number BigInt String Symbol Math Date RegExp JSON Reflect Proxy Intl
    Map Set Atomics DataView Buffer Blob File FormData Headers Request RequestInit Response Image
    Worker SharedWorker Node NodeJS Element Document Window JSX React Deno Bun BufferEncoding
    Record Partial Required Pick Omit Exclude Extract NonNullable Parameters ReturnType Awaited
    InstanceType ConstructorParameters ThisType NoInfer Uppercase Lowercase Capitalize Uncapitalize
    PropertyKey PropertyDescriptor ImportMeta Console Disposable AsyncDisposable bigint
    ShadowRoot NodeModule IteratorResult DocumentVisibilityState ImportCallOptions Storage name
""")
_GLOBAL_FAMILIES = re.compile(
    r"""(HTML|SVG|CSS|DOM|URL|Web|Weak|Abort|Text(En|De)coder|Readonly|Promise|Array|RegExp|__).*
    | (set|clear)(Timeout|Interval|Immediate) | (en|de)codeURI.* | .*AnimationFrame | Message.*
    | .*(Error|Event|EventTarget|Array|ArrayBuffer|Stream|Observer|Iterator|Iterable|Generator)
    | (Object|Function|Error|Number|String|Date)Constructor""",
    re.VERBOSE,
)


def is_builtin(name: str) -> bool:
    return name in _GLOBALS or bool(_GLOBAL_FAMILIES.fullmatch(name))

"""What Go and its libraries define, and the marks that this package's facts use."""

import re
from functools import cache

# A reference is a chain: a package-level name or UNKNOWN, then selectors and these steps.
# Locals stand for what they were declared as, so `c := New(); c.Close()` is `New () Close`.
Chain = tuple[str, ...]
UNKNOWN = "?"
RESULT = "()"  # the first one
INSTANCE = "{}"
ELEMENT = "[]"
KEY = "[key]"  # or an index, or whatever else `range` gives first
COLLECTION = "[...]"  # a slice, array or map of such values
UNTYPED: Chain = (UNKNOWN,)

HEADER = "<package clause>"  # the package clause and the build constraint
SIGNATURE = "@signature"  # after a method's name: all of it that satisfying an interface needs
REPEATED = "repeated"  # the trait of a name that one file defines twice, alike
MENDED_NEW = "neW"  # the grammar takes only a type after `new`

PREDECLARED = frozenset({
    *("any", "bool", "byte", "comparable", "complex64", "complex128", "error", "float32"),
    *("float64", "int", "int8", "int16", "int32", "int64", "rune", "string", "uint", "uint8"),
    *("uint16", "uint32", "uint64", "uintptr", "append", "cap", "clear", "close", "complex"),
    *("copy", "delete", "imag", "len", "make", "max", "min", "new", "panic", "print", "println"),
    *("real", "recover", "nil", "true", "false", "iota", MENDED_NEW),
})  # fmt: skip
PLATFORM_SUFFIX = re.compile(
    r"""(_(aix|android|darwin|dragonfly|freebsd|hurd|illumos|ios|js|linux|nacl|netbsd|openbsd|plan9
    |solaris|wasip1|windows|zos))?
    (_(386|amd64|arm|arm64|loong64|mips(64)?(le)?|ppc64(le)?|riscv64|s390x|sparc64|wasm))?
    (?=(_test)?\.go$)""",
    re.VERBOSE,
)

# Formatting, error handling and encoding look for these on any value.
IMPLICIT_METHOD = re.compile(
    r"(Go)?String|Error|Format|Unwrap|Is|As|LogValue|IsZero|(Unm|M)arshal\w*|Gob(En|De)code"
    r"|Append(Text|Binary)"
)
REFLECTS_ON_METHODS = frozenset({"Method", "MethodByName", "Methods", "NumMethod"})
# The repository's types cannot stand in for those that these packages define, `testing.TB` aside.
CONCRETE_PACKAGES = frozenset({"bufio", "bytes", "reflect", "regexp", "strings", "testing", "time"})
MAKES_IMMUTABLE_VALUES = frozenset({"errors", "fmt", "reflect", "regexp", "time"})
# Calls and imports that change a library's own state, as `path.Function` and `path`.
CHANGES_LIBRARY = re.compile(
    r"(flag|expvar|.*/(pflag|promauto))\.\w+|.*\.((Must)?Register|Handle|Set|Unset|Chdir|Seed)\w*"
)
REGISTERS_ON_IMPORT = re.compile(r"image/(gif|jpeg|png)|expvar|net/http/pprof")
STARTS_PROGRAM = {"Command": 0, "CommandContext": 1, "StartProcess": 0, "Exec": 0}  # which argument
PROCESS_PACKAGES = frozenset({"os/exec", "os", "syscall", "golang.org/x/sys/execabs"})
RUNS_OTHER_PROGRAMS = re.compile(r"go|(ba|z)?sh|env|make|just|task|mage|docker|.*[/*].*")
OWN_PROGRAM = "<this program>"

ANY_EXPORTED = "[!a-z_<]*"
_STREAMS = ("Read*", "Write*", "Unread*", "Close", "Seek", "Flush")
_CALLED_BY = {
    r"cmp|embed|errors|iter|maps|math(/bits|/cmplx)?|path(/filepath)?|reflect|runtime(/debug)?"
    r"|slices|strconv|sync/atomic|testing|time|unicode(/.*)?|unique|unsafe|net/(url|netip)"
    r"|container/(list|ring)|github\.com/pkg/errors|go\.uber\.org/(goleak|atomic)": (),
    r"strings|log": ("Write", "WriteString"),
    r"fmt": ("Write", "Read", "ReadRune", "UnreadRune", "Scan"),
    r"regexp": ("ReadRune",),
    r"bufio|bytes|io(/ioutil)?|os/exec|compress/.*|encoding/(base\d+|csv|gob|hex|json)": _STREAMS,
    r"crypto/(md5|rand|sha\d+|subtle)|hash/.*|text/tabwriter": _STREAMS,
    r"encoding/binary": (*_STREAMS, "Uint*", "PutUint*"),
    r"os": (*_STREAMS, "Open", "Signal", "Timeout"),
    r"sort": ("Len", "Less", "Swap"),
    r"container/heap": ("Len", "Less", "Swap", "Push", "Pop"),
    r"context": ("Deadline", "Done", "Err", "Value", "AfterFunc"),
    r"sync": ("Lock", "Unlock"),
    r"flag": ("Set", "Get", "IsBoolFlag", "Write"),
    r"math/rand(/v2)?": ("Int63", "Uint64", "Seed"),
    r"log/slog": ("Enabled", "Handle", "WithAttrs", "WithGroup", "Level", "Write"),
    r"github\.com/stretchr/testify/(assert|require)": ("Errorf", "FailNow", "Helper", "Name"),
    r"github\.com/google/go-cmp/.*": ("Equal",),
}


@cache
def methods_called_by(package: str) -> tuple[str, ...]:
    """Patterns for what a library may call on the values that it is given, or ask them to have."""
    known = (names for pattern, names in _CALLED_BY.items() if re.fullmatch(pattern, package))
    return next(known, (ANY_EXPORTED,))

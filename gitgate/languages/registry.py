"""The languages that gitgate can see into. Every other file is opaque."""

from gitgate.languages.core.interface import Language

COMPONENTS = (".vue", ".svelte", ".astro", ".mdx")  # JavaScript amid markup
PYTHON = Language(
    "python", (".py",), ("pyproject.toml", "uv.lock", "poetry.lock", "pdm.lock"), is_compiled=False
)
LANGUAGES = (
    PYTHON,
    Language(
        "javascript",
        (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs", *COMPONENTS),
        ("package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"),
        called_from=(".coffee",),
        has_scripts=True,
    ),
    Language("go", (".go",), ("go.mod", "go.sum", "go.work.sum"), is_native=True),
    Language("rust", (".rs",), ("Cargo.toml", "Cargo.lock"), is_native=True),
    Language("java", (".java",), called_from=(".kt", ".scala", ".groovy", ".clj", ".jsp")),
)
_BY_SUFFIX = {suffix: language for language in LANGUAGES for suffix in language.suffixes}
SUFFIXES = tuple(_BY_SUFFIX)


def suffix_of(path: str) -> str:
    return path[path.rfind(".") :]


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(suffix_of(path))

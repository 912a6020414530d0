"""The programming languages that gitgate has no cones for, by suffix."""

_SUFFIXES = {
    "ada": "adb ads", "agda": "agda", "apex": "apex trigger", "arduino": "ino", "asm": "asm",
    "bash": "sh bash", "bicep": "bicep", "c": "c", "cairo": "cairo", "capnp": "capnp",
    "clarity": "clar", "clojure": "clj cljs cljc", "cobol": "cob cbl", "commonlisp": "lisp",
    "cpp": "h cc cpp cxx hh hpp", "csharp": "cs", "cuda": "cu cuh", "d": "d", "dart": "dart",
    "elisp": "el", "elixir": "ex exs", "elm": "elm", "erlang": "erl hrl", "fennel": "fnl",
    "fish": "fish", "fortran": "f90 f95 f03", "fsharp": "fs fsx", "gdscript": "gd",
    "gleam": "gleam", "glsl": "glsl vert frag", "groovy": "groovy", "hack": "hack", "hare": "ha",
    "haskell": "hs", "haxe": "hx", "hlsl": "hlsl", "ispc": "ispc", "janet": "janet",
    "jsonnet": "jsonnet libsonnet", "julia": "jl", "kotlin": "kt kts", "lua": "lua", "luau": "luau",
    "nim": "nim", "nix": "nix", "objc": "m mm", "ocaml": "ml", "ocaml_interface": "mli",
    "odin": "odin", "pascal": "pas", "perl": "pl pm", "php": "php", "pony": "pony",
    "powershell": "ps1 psm1", "proto": "proto", "puppet": "pp", "purescript": "purs",
    "qmljs": "qml", "r": "r R", "racket": "rkt", "rego": "rego", "ruby": "rb rake",
    "scala": "scala", "scheme": "ss", "smithy": "smithy", "solidity": "sol", "squirrel": "nut",
    "starlark": "bzl", "swift": "swift", "tcl": "tcl", "terraform": "tf", "thrift": "thrift",
    "verilog": "sv", "vhdl": "vhd vhdl", "vim": "vim", "wgsl": "wgsl", "zig": "zig",
}  # fmt: skip
GRAMMARS = {f".{suffix}": name for name, listed in _SUFFIXES.items() for suffix in listed.split()}

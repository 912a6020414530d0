"""How Rust's facts are spelt, and what is known of the standard library and of common macros.

A symbol is named within its file: `inline_module.name`, `name@mod`, `name!` for a macro, `*path`
for a glob import, `Type.member`, and `Type.member@Trait for Type` under `Type@Trait for Type`.
A reference is a path, then steps: `.method`, `#field` and `()`. Each of a symbol's `values` is a
tag, then a path.
"""

from gitgate.languages.core.facts import Kind, Symbol

Path = tuple[str, ...]

RESULT = "()"
STEPS = (".", "#", RESULT)


def tagged(symbol: Symbol, tag: str) -> list[Path]:
    return [value[1:] for value in symbol.values if value[0] == tag]


def prefix_of(symbol: Symbol) -> str:
    """The inline modules around a symbol, each followed by a dot."""
    return symbol.traits[0]


def member_name(symbol: Symbol) -> str:
    return symbol.name.partition("@")[0].rpartition(".")[2]


def may_generate(symbol: Symbol) -> bool:
    return bool({"invocation", "wrapped"}.intersection(symbol.traits)) or (
        "rewritten" in symbol.traits and symbol.kind == Kind.TYPE
    )


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


KEYWORDS = _words("""
    _ as async await break const continue dyn else enum extern false fn for if impl in let loop
    match mod move mut pub ref return static struct trait true type unsafe use where while
""")
STANDARD_CRATES = _words("std core alloc proc_macro test")
PRELUDE = _words("""
    bool char str f16 f32 f64 f128 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize AsMut AsRef
    AsyncFn AsyncFnMut AsyncFnOnce Box Clone Copy Default DoubleEndedIterator Drop Eq Err
    ExactSizeIterator Extend Fn FnMut FnOnce From FromIterator Future Into IntoFuture IntoIterator
    Iterator None Ok Option Ord PartialEq PartialOrd Result Send Sized Some String Sync ToOwned
    ToString TryFrom TryInto Unpin Vec align_of align_of_val drop size_of size_of_val
""")
# Their arguments are plain expressions.
EXPRESSION_MACROS = _words("""
    assert assert_eq assert_ne dbg debug_assert debug_assert_eq debug_assert_ne eprint eprintln
    format format_args panic print println todo unimplemented unreachable vec write writeln
""")
STANDARD_MACROS = EXPRESSION_MACROS | _words("""
    cfg cfg_select column compile_error concat env file include include_bytes include_str
    is_x86_feature_detected line matches module_path option_env stringify thread_local try
    Clone Copy Debug Default Eq Hash Ord PartialEq PartialOrd cfg_attr derive no_mangle test
""")
# Those that must be imported before their methods can be called. Any `...Ext` is one too.
STANDARD_TRAITS = {
    name: _words(methods)
    for names, methods in {
        "Write": "write write_all write_fmt write_str write_char write_vectored flush by_ref",
        "Read": "read read_exact read_to_end read_to_string read_vectored bytes chain take by_ref",
        "BufRead": "lines read_line read_until skip_until split fill_buf consume",
        "Seek": "seek seek_relative rewind stream_position",
        "Display Debug": "fmt",
        "FromStr": "from_str",
        "Serialize Deserialize": "serialize deserialize",
        "Error": "source cause description",
        "Hash": "hash hash_slice",
        "Hasher": "finish write write_u8 write_u16 write_u32 write_u64 write_usize write_i32",
        "BuildHasher": "build_hasher hash_one",
        "Borrow BorrowMut": "borrow borrow_mut",
        "Deref DerefMut": "deref deref_mut",
        "Index IndexMut": "index index_mut",
        "Add Sub Mul Div Rem Neg Not": "add sub mul div rem neg not",
        "AddAssign SubAssign MulAssign DivAssign": "add_assign sub_assign mul_assign div_assign",
        "BitAnd BitOr BitXor Shl Shr": "bitand bitor bitxor shl shr",
        "Sum Product": "sum product",
        "RangeBounds": "start_bound end_bound contains",
        "Any": "type_id",
        "Future IntoFuture": "poll into_future",
        "TryFrom TryInto FromIterator": "try_from try_into from_iter",
        "IsTerminal": "is_terminal",
        "ToSocketAddrs": "to_socket_addrs",
        "AsFd AsRawFd FromRawFd IntoRawFd": "as_fd as_raw_fd from_raw_fd into_raw_fd",
        "AsHandle AsRawHandle": "as_handle as_raw_handle",
    }.items()
    for name in names.split()
}
# What a type can have without an `impl` that spells it out.
FREE_METHODS = _words("""
    borrow borrow_mut clamp clone clone_from clone_into cmp default deserialize eq fmt from ge gt
    hash into into_iter le lt max min ne partial_cmp serialize source to_owned to_string try_from
    try_into type_id
""")
# They give a type no method beyond its own and the free ones, and read no doc comment.
PLAIN_TRAITS = _words("""
    Add AddAssign AsMut AsRef Clone Copy Debug Default Deserialize Div Drop Eq Error From FromStr
    Hash Index IndexMut IntoIterator Mul Neg Not Ord PartialEq PartialOrd Send Serialize Sub Sync
    TryFrom
""")
# Their arguments name nothing.
SETTINGS = _words("""
    allow cfg cold deny deprecated doc expect feature forbid ignore inline link macro_export
    macro_use must_use no_main no_std non_exhaustive path recursion_limit repr should_panic
    target_feature track_caller warn
""")
TEST_ATTRIBUTES = _words("test bench rstest test_case test_matrix quickcheck proptest")
EXPORT_ATTRIBUTES = _words("""
    export export_name napi no_mangle pg_extern pyclass pyfunction pymethods pymodule wasm_bindgen
""")
GLOBAL_ATTRIBUTES = _words("ctor dtor global_allocator panic_handler")
# They leave an item as it is written, and define nothing beside it.
PLAIN_ATTRIBUTES = SETTINGS | _words("""
    async_trait default derive error export_name global_allocator instrument main no_mangle serde
    skip test
""")

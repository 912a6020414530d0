"""What gitgate knows of the JDK and of common libraries."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PRIMITIVES = _words("boolean byte char short int long float double void")
JAVA_LANG = _words("""
    Appendable AutoCloseable Boolean Byte CharSequence Character Class ClassLoader ClassValue
    Cloneable Comparable Deprecated Double Enum Error Exception Float FunctionalInterface IO
    InheritableThreadLocal Integer Iterable Long Math Module ModuleLayer Number Object Override
    Package Process ProcessBuilder ProcessHandle Readable Record Runnable Runtime RuntimePermission
    SafeVarargs ScopedValue SecurityManager Short StackTraceElement StackWalker StrictMath String
    StringBuffer StringBuilder SuppressWarnings System Thread ThreadDeath ThreadGroup ThreadLocal
    Throwable Void
""").union(
    (f"{name}Exception" for name in _words("""
        Arithmetic ArrayIndexOutOfBounds ArrayStore ClassCast ClassNotFound CloneNotSupported
        IllegalAccess IllegalArgument IllegalMonitorState IllegalState IllegalThreadState
        IndexOutOfBounds Instantiation Interrupted Match NegativeArraySize NoSuchField NoSuchMethod
        NullPointer NumberFormat ReflectiveOperation Runtime Security StringIndexOutOfBounds
        TypeNotPresent UnsupportedOperation
    """)),
    (f"{name}Error" for name in _words("""
        AbstractMethod Assertion ClassFormat ExceptionInInitializer IllegalAccess
        IncompatibleClassChange Instantiation Internal Linkage NoClassDefFound NoSuchField
        NoSuchMethod OutOfMemory StackOverflow Unknown UnsatisfiedLink Verify VirtualMachine
    """)),
)  # fmt: skip

# Methods that a type may have without declaring them, or that the JDK calls unseen.
OF_OBJECT = _words("toString equals hashCode getClass clone finalize notify notifyAll wait")
OF_ENUM = _words("values valueOf name ordinal compareTo getDeclaringClass describeConstable")
OF_SERIALISATION = _words("""
    readObject readObjectNoData writeObject readResolve writeReplace serialVersionUID
    serialPersistentFields
""")
OF_SUPERTYPE = {
    "Object": (),
    "Serializable": (),
    "Cloneable": (),
    "RandomAccess": (),
    "AutoCloseable": ("close",),
    "Closeable": ("close",),
    "Flushable": ("flush",),
    "Comparable": ("compareTo",),
    "Runnable": ("run",),
    "Callable": ("call",),
    "Supplier": ("get",),
    "Iterable": ("iterator", "forEach", "spliterator"),
}

# For an argument of each type, the parameters that take it, besides those that take any of them.
TAKES_ANY_SCALAR = _words("? Object Comparable Serializable Constable ConstantDesc")
TAKES = {
    "boolean": _words("boolean Boolean"),
    "char": _words("char Character int long float double"),
    "int": _words("int Integer long float double Number"),
    "long": _words("long Long float double Number"),
    "float": _words("float Float double Number"),
    "double": _words("double Double Number"),
    "String": _words("String CharSequence"),
}

TEST_MARKS = _words(
    "@Test @ParameterizedTest @RepeatedTest @TestFactory @TestTemplate @Theory @Property @Example"
)
# Annotations that do not ask a framework to call or construct what they are on.
is_plain_mark = re.compile(
    r"@(Override|Deprecated|Suppress\w+|SafeVarargs|FunctionalInterface|\w*Null\w*|Nonnull|Inline\w+"
    r"|CanIgnoreReturnValue|CheckReturnValue|VisibleForTesting|Beta|Generated|Immutable|ThreadSafe"
    r"|Ignore|Disabled|DisplayName|SneakyThrows)"
).fullmatch
PROVIDER_MARKS = _words("@Bean @Provides @Produces @Binds")

is_jdk = re.compile(r"(java|jdk|sun)\.").match
# Libraries that do not look into the objects that they are given.
is_incurious = re.compile(
    r"java\.(?!beans)|(junit|lombok|org\.(junit|testng|slf4j|jspecify|jetbrains)|javax\.annotation"
    r"|com\.google\.(common|errorprone))\b"
).match
# Libraries that may look into what they are given, and find nothing by themselves.
is_passive = re.compile(
    r"(java|jdk|sun|kotlin)\.|(org\.(mockito|assertj|hamcrest|easymock|yaml|json|joda|awaitility)"
    r"|org\.apache\.(commons|logging|http|hc)|com\.(fasterxml|google\.(gson|protobuf|truth))"
    r"|com\.google\.auto|net\.jqwik|okhttp3|okio|reactor|io\.reactivex|ch\.qos)\b"
).match
# Names that start the whole application, scan for classes, or start a process that may do either.
RUNS_ANYTHING = _words("""
    SpringApplication AnnotationConfigApplicationContext ClassPathXmlApplicationContext
    ClassFileImporter Reflections ClassGraph ProcessBuilder
""")
BUILD_STEPS = _words("AbstractProcessor AbstractMojo")
LOADS_CLASS = _words("forName loadClass")
FINDS_MEMBER = _words("getMethod getDeclaredMethod findVirtual findStatic")
LISTS_METHODS = _words("getMethods getDeclaredMethods getDeclaredClasses getClasses")
INSPECTS = _words("""
    getField getDeclaredField getFields getDeclaredFields newInstance getConstructor
    getDeclaredConstructor getConstructors getDeclaredConstructors getRecordComponents
""")
is_mutator = re.compile(
    r"put|add|register|set|remove|clear|offer|push|append|compute|merge|replace|install|bind"
    r"|subscribe|increment|getAnd"
).match
is_accessor = re.compile(r"(get|set|is)[A-Z]").match
# The name of a generated class holds that of the class which it is made from.
generated_from = re.compile(
    r"(?:AutoValue_|AutoBuilder_|Immutable|Modifiable|Dagger|Q(?=[A-Z]))(\w+)"
    r"|(\w+?)(?:Impl|Builder|_Factory|_)"
).fullmatch
OTHER_DEFINITIONS = (".kt", ".scala", ".groovy", ".proto", ".g4", ".avsc", ".xsd", ".thrift")

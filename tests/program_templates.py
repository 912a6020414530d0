"""The templates that generated programs are made from.

A program is a row of cells, each made from a template. Every cell defines `use#()`, which returns
a text made of all the values that went into it, so that a test's output shows what it observed.

In a template:

    #        the cell's number
    $        a value: a literal that an edit can change, at times joined to an earlier cell's result
    ~name    a name from an earlier part of the cell, imported in one of several ways
    ---      starts a part, which may lie in a later module
    --- PATH starts a file of its own
    +x|      a line that the edit x adds; `-x|` is one that it removes
"""

TEMPLATES = {
    "function": """
        def helper#(suffix=$):
            return $ + suffix
        ---
        def use#():
            return ~helper#() + $
    """,
    "constant": """
        LIMIT# = $
        ---
        DERIVED# = ~LIMIT# + $
        ---
        def use#():
            return ~DERIVED#
    """,
    "table": """
        def entry#():
            return $

        TABLE# = {
        +a|    "a": lambda: $,
            "b": entry#,
            "c": lambda: $,
        -d|    "d": lambda: $,
        }
        ---
        +w|~TABLE#["w"] = lambda: $

        def use#():
            return "".join(make() for make in ~TABLE#.values())
    """,
    "shadowed builtin": """
        +s|def ascii(text):
        +s|    return $ + text

        def use#():
            return ascii($)
    """,
    "star import": """
        --- app/first#.py
        def shared#():
            return $
        --- app/second#.py
        OTHER# = $
        +s|def shared#():
        +s|    return $
        ---
        from app.first# import *
        from app.second# import *

        def use#():
            return shared#() + OTHER#
    """,
    "inheritance": """
        class Base#:
            label = $

            def run(self):
                return self.step() + self.label + self.size

            def step(self):
                return $

            @property
            def size(self):
                return $

            def idle(self):
                return $
        ---
        class Child#(~Base#):
        +l|    label = $
            other = $
        +o|    def step(self):
        +o|        return super().step() + $

        -p|    @property
        -p|    def size(self):
        -p|        return $
        ---
        def use#():
            return ~Child#().run()
    """,
    "mixin": """
        class Root#:
            def step(self):
                return $

        class Left#(Root#):
            def step(self):
                return $ + super().step()

        class Right#(Root#):
            other = $
        +o|    def step(self):
        +o|        return $ + super().step()
        ---
        class Both#(~Left#, ~Right#):
            pass

        def use#():
            return Both#().step()
    """,
    "dunder": """
        class Box#:
        +l|    def __len__(self):
        +l|        return 0

            def __init__(self):
                self.content = $

            def __str__(self):
                return self.content + $
        ---
        def use#():
            box = ~Box#()
            return f"{box}{bool(box)}"
    """,
    "untyped call": """
        def apply#(things):
            return "".join(thing.step() + thing.size for thing in things)
        ---
        class Duck#:
            size = $

            def step(self):
                return $

        class Unused#:
            def step(self):
                return $
        ---
        def use#():
            return ~apply#([~Duck#()])
    """,
    "decorator": """
        def wrap#(function):
            def wrapper(*args):
                return $ + function(*args)
            return wrapper
        ---
        +d|@~wrap#
        @~wrap#
        def use#():
            return $
    """,
    "decorator registry": """
        HANDLERS# = []

        def register#(function):
            HANDLERS#.append(function)
            return function
        ---
        -r|@~register#
        def first#():
            return $

        @~register#
        def second#():
            return $

        +w|@~register#
        def third#():
            return $
        ---
        def use#():
            return "".join(handler() for handler in ~HANDLERS#)
    """,
    "registry object": """
        class Bus#:
            def __init__(self):
                self.listeners = []

            def on(self, function):
                self.listeners.append(function)

            def emit(self):
                return $ + "".join(listener() for listener in self.listeners)

        bus# = Bus#()
        ---
        @~bus#.on
        def first#():
            return $

        +w|~bus#.on(lambda: $)

        def use#():
            return ~bus#.emit()
    """,
    "metaclass registry": """
        class Meta#(type):
            known = {}

            def __init__(cls, name, bases, namespace):
                Meta#.known[name] = cls

        class Plugin#(metaclass=Meta#):
            def step(self):
                return $
        ---
        class First#(~Plugin#):
            def step(self):
                return $

        +w|class Second#(~Plugin#):
        +w|    pass

        def use#():
            return "".join(kind().step() for kind in ~Meta#.known.values())
    """,
    "subclass registry": """
        class Plugin#:
            known = []

            def __init_subclass__(cls):
                cls.known.append(cls)

            def step(self):
                return $
        ---
        class First#(~Plugin#):
            label = $
        +o|    def step(self):
        +o|        return self.label

        +w|class Second#(~Plugin#):
        +w|    pass

        def use#():
            return "".join(kind().step() for kind in ~Plugin#.known)
    """,
    "getattr": """
        class Visitor#:
            def visit(self, kind):
                return getattr(self, f"visit_{kind}", self.fallback)()

            def visit_a(self):
                return $

            def fallback(self):
                return $
        ---
        class Printer#(~Visitor#):
            def plain(self):
                return $

        +o|    def visit_b(self):
        +o|        return $

        def use#():
            given = [getattr(Printer#(), name)() for name in ("plain",)]
            return "".join([*given, *map(Printer#().visit, "ab")])
    """,
    "computed import": """
        --- app/plugins#/__init__.py
        --- app/plugins#/a.py
        def step():
            return $
        --- app/plugins#/b.py
        def step():
            return $
        +s|def step():
        +s|    return $
        ---
        import importlib

        def load#(name):
            return importlib.import_module(f"app.plugins#.{name}")
        ---
        def use#():
            return ~load#("a").step() + ~load#("b").step()
    """,
    "import-time statement": """
        STATE# = $

        def configure#(value):
            global STATE#
            STATE# += value

        def current#():
            return STATE#
        ---
        -r|~configure#($)

        for word# in ("x", "y"):
            ~configure#(word# + $)

        +w|~configure#($)

        def use#():
            return ~current#()
    """,
    "import for effect": """
        --- app/hooks#.py
        HOOKS# = [$]
        --- app/extra#.py
        from app.hooks# import HOOKS#

        HOOKS#.append($)
        ---
        +i|import app.extra#
        from app.hooks# import HOOKS#

        def use#():
            return "".join(HOOKS#)
    """,
    "data file": """
        --- app/data/words#.json
        [$,
         "and",
         "then",
         $]
        ---
        import os

        def use#():
            with open(os.path.join(os.path.dirname(__file__), "data", "words#.json")) as file:
                return file.read() + $
    """,
    "cache decorator": """
        def work#():
            return $
        ---
        import functools

        -c|@functools.cache
        def kept#():
            return ~work#() + $
        ---
        def use#():
            return ~kept#() + $
    """,
    "memo": """
        MEMO# = {}

        def remember#(key, make):
            if key not in MEMO#:
                MEMO#[key] = make() + $
            return MEMO#[key]

        def work#():
            return $
        ---
        def use#():
            return ~remember#("a", ~work#) + ~remember#("b", lambda: $)
    """,
    "singleton": """
        class Client#:
            label = $

            def __init__(self):
                self.text = self.connect() + self.label

            def connect(self):
                return $
        ---
        _client# = None

        def client#():
            global _client#
            if _client# is None:
                _client# = ~Client#()
            return _client#
        ---
        def use#():
            return ~client#().text
    """,
    "lazy attribute": """
        class Settings#:
            _text = None

            def load(self):
                return $

            @property
            def text(self):
                self._text = self._text or self.load()
                return self._text

        settings# = Settings#()
        ---
        def use#():
            return ~settings#.text + $
    """,
    "closure cache": """
        def once#(function):
            results = []

            def wrapper():
                if not results:
                    results.append(function())
                return results[0]
            return wrapper

        def work#():
            return $
        ---
        @~once#
        def use#():
            return ~work#() + $
    """,
    "lazy import": """
        --- app/late#.py
        def work():
            return $

        VALUE = work() + $

        def fresh():
            return $
        ---
        def use#():
            from app import late#
            return late#.VALUE + late#.fresh()
    """,
    "lazy registry": """
        KINDS# = {}

        def first#():
            return $

        def fill#():
            KINDS#["a"] = first#()
        +w|    KINDS#["w"] = $
        ---
        def use#():
            if not ~KINDS#:
                ~fill#()
            return "".join(~KINDS#.values())
    """,
}
SPARE = "\ndef spare#():\n    return $\n"

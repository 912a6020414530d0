"""Run by the user's Python, of any version from 3.8: prints where it finds its packages."""

import json
import os
import platform
import sys

if __name__ == "__main__":
    version = sys.implementation.version
    described = {
        "python": sys.executable,
        "base": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
        "prefix": sys.prefix,
        "sites": [p for p in sys.path if p.endswith("-packages") and os.path.isdir(p)],
        "markers": {
            "implementation_name": sys.implementation.name,
            "implementation_version": ".".join(map(str, version[:3])),
            "platform_machine": platform.machine(),
            "platform_python_implementation": platform.python_implementation(),
            "python_full_version": platform.python_version().rstrip("+"),
            "python_version": ".".join(platform.python_version_tuple()[:2]),
        },
    }
    print("\n" + json.dumps(described))

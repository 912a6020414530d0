"""Tells who renders a Django or a Jinja template, though only the first reads its file."""

from __future__ import annotations

import functools
import sys
from typing import Any

# The module, the class and the method that every use of a template passes, cached or not.
LOADERS = {
    "django.template.engine": ("Engine", "find_template"),
    "jinja2.environment": ("Environment", "_load_template"),
}


def watch(module: Any, recorder: Any) -> None:
    owner, method = LOADERS[module.__name__]
    original = getattr(getattr(module, owner, None), method, None)
    if original is None:  # Then the files that it reads count for every test.
        return

    @functools.wraps(original)
    def load(self: Any, name: Any, *args: Any, **keywords: Any) -> Any:
        plain = "/".join(part for part in str(name).split("/") if part not in ("", "."))
        is_kept = owner == "Environment" and _is_for_a_kept_module(sys._getframe(1))
        recorder.note("template", plain, "shared" if is_kept else "")
        recorder.files.templates.append(plain)
        try:
            return original(self, name, *args, **keywords)
        finally:
            recorder.files.templates.remove(plain)

    setattr(getattr(module, owner), method, load)


def _is_for_a_kept_module(frame: Any) -> bool:
    """Jinja runs an imported template once, and so loads only once what that loads."""
    while frame and not frame.f_code.co_name.startswith("_get_default_module"):
        frame = frame.f_back
    return frame is not None

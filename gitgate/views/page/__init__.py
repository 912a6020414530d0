"""A report as one offline page."""

from gitgate.views.page.document import render_page

__all__ = ["render_page"]

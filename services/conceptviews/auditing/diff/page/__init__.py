"""The report of `diff`, and its section in the report of `analyze`."""

from conceptviews_shared.pages.html import PageFolder

here = PageFolder(__name__)

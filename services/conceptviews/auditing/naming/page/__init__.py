"""What naming shows in a report."""

from conceptviews_shared.pages.html import PageFolder

here = PageFolder(__name__)

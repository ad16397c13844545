"""What documents shows in a report."""

from conceptviews_shared.pages.html import PageFolder

here = PageFolder(__name__)
ASSETS = here.assets("documents.css")

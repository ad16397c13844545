from tests.support.either_browser import firefox, tab  # noqa: F401

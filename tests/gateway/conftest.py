from tests.support.either_browser import firefox, tab  # noqa: F401
from tests.support.gateway import gate, gateway, real_gateway, start_gateway  # noqa: F401
from tests.support.web_page import openapi_document, visit  # noqa: F401

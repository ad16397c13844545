from tests.support.gateway import gate, gateway, real_gateway, start_gateway  # noqa: F401

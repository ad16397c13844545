import pytest

from conceptviews.gateway import backend

TOKEN = "s3cret-tökén"
BEARER = {"Authorization": f"Bearer {TOKEN}".encode()}


@pytest.fixture
def guarded(start_gateway):
    return start_gateway(api_token=TOKEN)


def test_every_v1_route_is_401_without_the_token_and_the_rest_are_open(guarded):
    wrong = [{}, {"Authorization": "Bearer s3cret"}, {"Authorization": f"Basic {TOKEN}".encode()}]
    for path, operations in guarded.app.openapi()["paths"].items():
        for method in operations:
            for headers in wrong:
                status = guarded.http.request(method, path, headers=headers).status_code
                assert status == (401 if path.startswith("/v1/") else 200), (method, path)
            assert guarded.http.request(method, path, headers=BEARER).status_code != 401
            guarded.http.cookies.clear()
    for page in ("/", "/docs", "/openapi.json"):
        assert guarded.http.get(page).status_code == 200


def test_the_token_buys_a_cookie_that_scripts_and_other_sites_cannot_use(guarded):
    cookie = guarded.http.post("/v1/session", headers=BEARER).headers["Set-Cookie"]
    assert {"HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))
    assert "s3cret" not in cookie
    assert guarded.http.get("/v1/jobs").status_code == 200
    assert "Set-Cookie" not in guarded.http.post("/v1/session").headers
    guarded.http.delete("/v1/session")
    assert guarded.http.get("/v1/jobs").status_code == 401

    behind_tls = {**BEARER, "Origin": "https://team.example", "Host": "team.example"}
    assert "Secure" in guarded.http.post("/v1/session", headers=behind_tls).headers["Set-Cookie"]


def test_a_cookie_holds_on_any_gateway_with_that_token_until_it_expires(start_gateway, monkeypatch):
    first, twin, other = (start_gateway(api_token=token) for token in (TOKEN, TOKEN, "another"))

    def status(gateway, session):
        cookie = {"Cookie": f"{backend.COOKIE}={session}".encode()}
        return gateway.http.get("/v1/jobs", headers=cookie).status_code

    (session,) = first.http.post("/v1/session", headers=BEARER).cookies.values()
    assert (status(twin, session), status(other, session)) == (200, 401)
    assert {status(twin, forged) for forged in ("9" + session, ".", "é", "9" * 5000)} == {401}
    monkeypatch.setattr(backend, "SESSION_SECONDS", -1)
    expired = first.http.post("/v1/session", headers=BEARER).headers["Set-Cookie"]
    assert status(twin, expired.split(";")[0].partition("=")[2]) == 401


def test_signing_out_ends_that_session_alone_on_every_gateway(start_gateway):
    first, twin = (start_gateway(api_token=TOKEN) for _ in range(2))
    other, own = (dict(first.http.post("/v1/session", headers=BEARER).cookies) for _ in range(2))
    first.http.delete("/v1/session")
    for gateway in (first, twin):
        for cookies, status in ((own, 401), (other, 200)):
            gateway.http.cookies = cookies
            assert gateway.http.get("/v1/jobs").status_code == status


def test_two_servers_on_one_host_do_not_overwrite_each_others_cookie(start_gateway):
    first, second = start_gateway(api_token=TOKEN), start_gateway(api_token="another")
    first.http.post("/v1/session", headers=BEARER)
    first.http.post(f"{second.url}/v1/session", headers={"Authorization": "Bearer another"})
    assert {first.http.get(f"{each.url}/v1/jobs").status_code for each in (first, second)} == {200}


def test_another_origins_page_changes_nothing(gateway):
    def status(**headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return gateway.http.post("/v1/artifacts", content=b"x", headers=named).status_code

    for origin in ("https://elsewhere.example", "http://127.0.0.1", "null"):
        assert status(origin=origin) == 403
    assert status(sec_fetch_site="cross-site") == status(sec_fetch_site="same-site") == 403
    assert status() == status(origin=gateway.url) == status(sec_fetch_site="same-origin") == 201


def test_the_printed_link_signs_in_and_one_with_another_token_does_not(guarded):
    for token, status in (("stale", 401), (TOKEN, 200)):
        page = guarded.http.get("/", params={"token": token}, follow_redirects=True)
        assert str(page.url) == f"{guarded.url}/"
        assert guarded.http.get("/v1/jobs").status_code == status

"""The web page, in Chromium."""

import re
from typing import get_args

import numpy as np
import pytest
from playwright.sync_api import expect

from conceptviews.scaling.results import ScaleName
from tests.support.web_page import choose, click

pytestmark = pytest.mark.xdist_group("web page")
MARKUP = "<img src=x onerror=alert(1)>"


def test_a_view_and_knowledge_become_a_report(real_gateway, visit, tmp_path):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(3, 4))
    labels = np.arange(30) % 3
    activations = weights[labels] + rng.normal(size=(30, 4)) / 10
    classes = ["apple", "lime", "plum"]
    np.savez(tmp_path / "net", activations=activations, weights=weights, classes=classes)
    (tmp_path / "colours.csv").write_text("class,green,round\napple,1,1\nlime,1,0\nplum,0,1\n")

    page = visit(real_gateway)
    choose(page, "views", "Choose files", tmp_path / "net.npz")
    page.get_by_text("More inputs and options").click()
    choose(page, "knowledge", "Choose files", tmp_path / "colours.csv")
    expect(page.get_by_label("Scale").locator("option")).to_have_text(
        ["auto", *get_args(ScaleName)]
    )
    page.get_by_label("Scale").select_option("dichotomic")
    page.get_by_label("Classes to zoom in on").fill("lime\n")
    click(page, "Analyse")
    expect(page.locator("#job .state")).to_have_text(re.compile("succeeded|failed"))
    expect(page.locator("#job .problem")).to_have_text("")
    result = real_gateway.http.get(f"/v1/jobs/{page.url.partition('#')[2]}/result").json()
    expect(page.locator("#finding")).to_have_text(result["findings"][0]["text"])
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Open the report").click()
    expect(popup.value.get_by_role("heading", name="Findings")).to_be_visible()
    popup.value.locator("#theme").click()  # Its own scripts run in the sandbox.
    expect(popup.value.locator("html")).to_have_attribute("data-theme", "dark")


def test_a_job_is_watched_through_a_restart_cancelled_and_deleted(gateway, visit, gate):
    failed = {"kind": "analyze", "views": [gateway.upload(f"refuse {MARKUP}", MARKUP)]}
    gateway.http.post("/v1/jobs", json=failed)
    page = visit(gateway, f"/#{gateway.submit('done', gate.order)}")
    expect(page.locator("#steps li.running progress")).to_have_js_property("value", 0.25)
    expect(page.locator("#steps summary")).to_have_text("1 of 2 steps done")

    gateway.stop()
    gateway.start()
    expect(page.locator("#steps li.succeeded")).to_contain_text("cached")
    click(page, "Cancel")
    expect(page.locator(".state")).to_have_text(["cancelled", "cancelled", "failed"])
    page.once("dialog", lambda dialog: dialog.accept())
    click(page, "Delete")
    expect(page.locator("#job")).to_be_hidden()

    expect(page.locator("#jobs li")).to_have_count(1)
    page.locator("#jobs a").click()
    expect(page.get_by_role("alert")).to_have_text(f"{MARKUP}: {MARKUP}")
    expect(page.locator("main img")).to_have_count(0)


def test_an_unknown_jobs_link_says_so_and_a_refusal_is_not_called_an_outage(gateway, visit):
    page = visit(gateway, "/#no-such-job")
    expect(page.get_by_role("alert")).to_contain_text("This server has no such job.")
    page.route("**/v1/jobs?*", lambda route: route.fulfill(status=503, json={"detail": "No S3."}))
    page.evaluate("location.hash = ''")
    expect(page.locator("#trouble")).to_have_text("No S3. Trying again…")
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize("path", ["openapi.json", "v1/limits", "v1/jobs?*"])
def test_an_answer_that_breaks_off_is_asked_for_again(gateway, visit, path):
    page = visit(gateway)
    page.route(f"**/{path}", lambda route: route.fulfill(body='{"half": '))
    page.reload()
    expect(page.locator("#trouble")).to_contain_text("The request broke off")
    page.unroute_all()
    expect(page.locator("#new-job")).to_be_visible(timeout=60_000)
    expect(page.locator("#trouble")).to_be_empty()


def test_a_steps_advice_names_the_pages_fields_and_not_flags(gateway, visit):
    job_id = gateway.submit("refuse give --image-size or --classes FILE for a--layer.png")
    advice = "view0: give “Image size” or “Class names” for a--layer.png"
    expect(visit(gateway, f"/#{job_id}").get_by_role("alert")).to_have_text(advice)


def test_a_link_to_a_report_leads_through_the_sign_in_to_the_report(start_gateway, visit):
    gateway = start_gateway(api_token="s3cret")
    gateway.http.headers["Authorization"] = "Bearer s3cret"
    link = f"/v1/jobs/{gateway.ended(gateway.submit('the report'))['id']}/report#slices"
    page = visit(gateway, link, signed_in=False)
    page.get_by_label("token").fill("s3cret")
    click(page, "Sign in")
    expect(page.locator("body")).to_have_text("the report")
    assert page.url == gateway.url + link
    page.goto(f"{gateway.url}/?next=/docs")  # It leads to a job's files, and nowhere else.
    expect(page.locator("#desk")).to_be_visible()


def test_older_jobs_are_a_click_away(gateway, visit):
    gateway.coordinator.close()
    for _ in range(21):
        gateway.submit("content")
    page = visit(gateway)
    expect(page.locator("#jobs li")).to_have_count(20)
    click(page, "Show older jobs")
    expect(page.locator("#jobs li")).to_have_count(21)


def test_the_token_is_asked_for_once_and_never_kept_where_scripts_see_it(start_gateway, visit):
    page = visit(start_gateway(api_token="s3cret-é"), signed_in=False)
    page.get_by_label("token").fill("wrong")
    click(page, "Sign in")
    expect(page.get_by_role("alert")).to_have_text("That is not this server's token.")
    page.get_by_label("token").fill("s3cret-é")
    click(page, "Sign in")
    expect(page.get_by_text("None yet")).to_be_visible()
    page.reload()
    expect(page.get_by_text("None yet")).to_be_visible()
    assert page.evaluate("document.cookie") == ""
    assert "s3cret" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    page.route("**/v1/session", lambda route: route.abort(), times=1)
    click(page, "Sign out")
    expect(page.get_by_role("alert")).to_contain_text("You are still signed in.")
    click(page, "Sign out")
    expect(page.get_by_label("token")).to_be_visible()


def test_a_report_cannot_use_the_api_with_its_readers_cookie(start_gateway, new_profile):
    gateway = start_gateway(api_token="s3cret")
    gateway.http.headers["Authorization"] = "Bearer s3cret"
    script = """<p></p><script>
        const tried = (method) => fetch(location.pathname.replace("/report", ""),
            {method, credentials: "include"}).then(() => "answered", () => "blocked");
        Promise.all(["GET", "DELETE"].map(tried)).then(
            (outcomes) => document.querySelector("p").append([origin, ...outcomes]));
    </script>"""
    job_id = gateway.ended(gateway.submit(script))["id"]
    with new_profile() as context:
        context.request.post(f"{gateway.url}/v1/session", headers=dict(gateway.http.headers))
        page = context.new_page()
        page.goto(f"{gateway.url}/v1/jobs/{job_id}/report")
        expect(page.locator("p")).to_have_text("null,blocked,blocked")
    assert gateway.coordinator.status(job_id).state == "succeeded"

"""The web page as a team has it: on Redis and MinIO, with a token, under a prefix of nginx."""

import re
import socket
import subprocess

import numpy as np
import onnx
import pytest
from PIL import Image
from playwright.sync_api import expect

from deploy.local_stack import LOOPBACK, LocalStack, free_ports
from deploy.programs import install
from tests.support.web_page import choose, click

NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
user root root;  # It is ignored unless the tests run as root.
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
  scgi_temp_path .;
  server {
    listen %s ssl; ssl_certificate site.pem; ssl_certificate_key site.key;
    location /team/ {
      proxy_pass %s/; proxy_set_header Host $http_host; proxy_http_version 1.1;
      proxy_buffering off; proxy_request_buffering off; client_max_body_size 1m;
    }
  }
}
"""


@pytest.fixture
def address(tmp_path):
    programs, (port,) = install("nginx", "openssl"), free_ports(1)
    certificate = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -out site.pem -keyout site.key"
    )
    subprocess.run([programs / "openssl", *certificate.split()], cwd=tmp_path, check=True)
    with LocalStack(tmp_path / "stack", settings={"CONCEPTVIEWS_API_TOKEN": "s3cret"}) as stack:
        (tmp_path / "nginx.conf").write_text(NGINX % (f"{LOOPBACK}:{port}", stack.url))
        stack.start_servers()
        stack.start_gateway()
        stack.start_worker("worker", [])
        command = [programs / "nginx", "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"]
        stack.start(
            "nginx", command, lambda: not socket.create_connection((LOOPBACK, port)).close()
        )
        stack.wait_until_ready()
        yield f"https://{LOOPBACK}:{port}/team/"


def save_model_and_images(folder):
    """The model says "light" to every image, unless the mean of 0.5 is taken off."""
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
        net (float[N, 3, 8, 8] image) => (float[N, 2] logits)
        <float[3, 2] w = {-1, 1, -1, 1, -1, 1}, float[2] b = {0, 0}> {
            pooled = GlobalAveragePool(image)
            colour = Flatten(pooled)
            logits = Gemm(colour, w, b)
        }""")
    onnx.save(model, folder / "net.onnx")
    random = np.random.default_rng(0)
    for name, grey in {"dark": 70, "light": 180}.items():
        (folder / "images" / name).mkdir(parents=True)
        for number in range(50):
            pixels = random.integers(grey - 30, grey + 30, (8, 8, 3), np.uint8)
            Image.fromarray(pixels).save(folder / "images" / name / f"{number}.png")


def result_of(page):
    """Of the job that the page shows, once it has succeeded."""
    expect(page.locator("#job .state")).to_have_text(re.compile("^(?!queued|running)."))
    assert page.locator("#job > .problem").text_content() == ""
    report = page.locator("#report").evaluate("link => link.href")
    return page.request.get(report.removesuffix("report") + "result").json()


def test_a_model_that_needs_a_mean_is_analysed_compared_repaired_and_shared(
    address, new_profile, tmp_path
):
    save_model_and_images(tmp_path)
    (tmp_path / "large.npz").write_bytes(bytes(2**21))
    with new_profile(ignore_https_errors=True) as context:
        page = context.new_page()

        def sign_in(url):
            page.goto(url)
            page.get_by_label("token").fill("s3cret")
            click(page, "Sign in")

        sign_in(address)
        page.locator("#kinds [value=analyze]").click()
        choose(page, "views", "Choose files", tmp_path / "large.npz")
        click(page, "Analyse")
        expect(page.get_by_role("alert")).to_contain_text("large.npz: ")
        expect(page.get_by_role("alert")).to_contain_text("A proxy may limit")
        click(page, "Remove large.npz")

        choose(page, "models", "Choose files", tmp_path / "net.onnx")
        choose(page, "data", "Choose a folder", tmp_path / "images")
        page.get_by_text("Preprocessing, layer and class names").click()
        page.get_by_label("Pixel range").fill("0..1")
        page.get_by_label("Mean").fill("0.5")
        click(page, "Analyse")
        assert result_of(page)["models"][0]["accuracy"] == 1
        report = page.locator("#report").evaluate("link => link.href")

        def finished(button):
            before = page.url.partition("#")[2]
            click(page, button)
            expect(page.locator("#about")).not_to_contain_text(before)
            return result_of(page)

        click(page, "Compare as old: net.onnx")
        click(page, "Run again with changes")
        page.get_by_text("Preprocessing, layer and class names").click()
        page.get_by_label("Mean").fill("")
        assert finished("Analyse")["models"][0]["accuracy"] == 0.5
        second = page.url
        click(page, "Compare as new: net.onnx")
        changes = finished("Compare")["changes"]
        assert (changes["fixed"], changes["broken"]) == (0, 50)

        page.goto(second)
        click(page, "Repair: net.onnx")
        # With no bias, no head can tell a dark grey from a light one.
        assert finished("Repair")["verdict"] == "kept"
        expect(page.locator("#job")).to_contain_text("The old head is kept")
        expect(page.locator("#repaired")).to_be_hidden()

        (cookie,) = context.cookies()
        assert cookie["secure"]
        click(page, "Sign out")
        expect(page.get_by_label("token")).to_be_visible()
        context.add_cookies([cookie])
        sign_in(report)
        page.wait_for_url(report)
        expect(page.get_by_role("heading", level=1)).to_contain_text("net")

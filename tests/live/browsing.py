"""Pages in Chromium, and nginx in front of a study."""

import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
FITS = "document.documentElement.scrollHeight <= innerHeight && document.documentElement.scrollWidth <= innerWidth"
SETTLE = "document.querySelector('main').getAnimations().forEach(pause => pause.finish())"


def open_page(browser, **options):
    page, faults = browser.new_page(**options), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    return page, faults


def press(page, key):
    """As a player would who has looked at the page for a second."""
    page.wait_for_selector("body" if key.isdigit() else ":focus")
    page.evaluate(SETTLE)
    with page.expect_navigation():
        page.keyboard.press(key)


def describe(page, message):
    page.fill("#message", message)
    press(page, "Enter")


def begin(page, link):
    page.goto(link)
    press(page, "Enter")
    return page


@contextmanager
def nginx(folder, address):
    """The manual's configuration, with a certificate and ports of our own."""
    if not (shutil.which("nginx") and shutil.which("openssl")):
        pytest.skip("needs nginx and openssl on the PATH")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out certificate.pem"
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (site,) = re.findall(r"```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/live.md").read_text("utf-8"), re.S)
    ours = {"listen 443": f"listen 127.0.0.1:{port}", "http://127.0.0.1:8000/": address, "/etc/ssl/study": str(folder)}
    for theirs in ours:
        assert theirs in site
        site = site.replace(theirs, ours[theirs])
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {temporary} {site} }}"
    )
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            while process.poll() is None and not (folder / "nginx.pid").exists():
                time.sleep(0.02)
            yield f"https://localhost:{port}/study/"
        finally:
            process.terminate()

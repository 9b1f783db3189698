"""A payment provider, a carrier and a mail server on loopback, which print what they get.

Usage: stand_ins.py [port for HTTP] [port for SMTP] [port of the webhooks]
"""

import base64
import email
import hmac
import json
import logging
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Thread, Timer
from urllib.request import ProxyHandler, Request, build_opener

HTTP_PORT, SMTP_PORT, WEBHOOK_PORT = map(int, sys.argv[1:] or ["8481", "8482", "8483"])
SECRET = b"stand-in secret of the carrier"

# Unlike print, logging keeps the threads' lines apart.
logging.basicConfig(stream=sys.stdout, format="%(message)s", level=logging.INFO)
log = logging.getLogger(__name__)


def deliver(tracking: str) -> None:
    body = json.dumps({"type": "parcel.delivered", "data": {"tracking": tracking}})
    now = str(int(time.time()))
    signature = hmac.digest(SECRET, f"{tracking}.{now}.{body}".encode(), "sha256")
    headers = {
        "webhook-id": tracking,
        "webhook-timestamp": now,
        "webhook-signature": "v1," + base64.b64encode(signature).decode(),
    }
    request = Request(
        f"http://127.0.0.1:{WEBHOOK_PORT}/carrier", body.encode(), headers
    )
    build_opener(ProxyHandler({})).open(request).close()


class Services(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = 201, {}
        if (body.get("amount") or 0) > 1000:
            status = 402
        elif self.path == "/carrier/parcels" and not body["address"]:
            status, answer = 422, {"error": "no address"}
        elif self.path == "/carrier/parcels":
            answer = {"tracking": "T-" + self.headers["Idempotency-Key"][:8]}
            if body["address"] != "far away":
                Timer(1, deliver, [answer["tracking"]]).start()
        log.info("%s %s", self.path, status)
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


class Mail(StreamRequestHandler):
    def handle(self) -> None:
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper() == b"DATA\r\n":
                self.wfile.write(b"354 go on\r\n")
                lines = iter(self.rfile.readline, b".\r\n")
                mail = email.message_from_bytes(b"".join(lines))
                log.info("mail to %s: %s", mail["To"], mail["Subject"])
            self.wfile.write(b"250 ok\r\n")


ThreadingTCPServer.allow_reuse_address = True
mail_server = ThreadingTCPServer(("127.0.0.1", SMTP_PORT), Mail)
services = ThreadingHTTPServer(("127.0.0.1", HTTP_PORT), Services)
Thread(target=mail_server.serve_forever, daemon=True).start()
log.info("ready")
services.serve_forever()

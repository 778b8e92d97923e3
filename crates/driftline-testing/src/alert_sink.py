"""A mail server and a web server on loopback, which keep what they are sent as files in a folder.

Arguments: the folder, and the folder of certificates. Prints the ports, and ends when its input does.
"""

import asyncio
import email
import email.policy
import itertools
import json
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

folder, certificates = map(Path, sys.argv[1:])
numbers = itertools.count()
flaky_calls = itertools.count()


def keep(**facts: object) -> None:
    (folder / f"{next(numbers):04}.json").write_text(json.dumps(facts))


class Mailbox:
    async def handle_RCPT(self, server: SMTP, session: Session, envelope: Envelope, to: str, options: list[str]) -> str:
        if to.startswith("gone@"):
            return "550 No such user"
        envelope.rcpt_tos.append(to)
        return "250 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        mail: Any = email.message_from_bytes(envelope.content, policy=email.policy.default)
        encrypted = server.transport.get_extra_info("ssl_object") is not None
        keep(to=envelope.rcpt_tos, headers=dict(mail.items()), text=mail.get_content(), tls=encrypted)
        return "250 OK"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name, _, onward = self.path[1:].partition("?")
        if name.isdigit():
            self.send_response(int(name))
            self.send_header("Location", onward)
        elif name == "broken" or folder.with_suffix(".down").exists() or (name == "flaky" and next(flaky_calls) == 0):
            self.send_response(500)
        else:
            keep(**body)
            self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_GET(self) -> None:
        keep(got=self.path)
        self.send_response(200)
        self.end_headers()


def log_in(server: SMTP, session: Session, envelope: Envelope, mechanism: str, login: LoginPassword) -> AuthResult:
    if server.transport.get_extra_info("ssl_object") is None:
        keep(password_in_the_clear=True)
    return AuthResult(success=login.password == b"letmein", handled=False)


async def serve() -> None:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificates / "server.crt", certificates / "server.key")
    listen = asyncio.get_running_loop().create_server
    servers = [
        await listen(
            lambda: SMTP(Mailbox(), hostname="sink", authenticator=log_in, auth_require_tls=False), "127.0.0.1", 0
        ),
        await listen(lambda: SMTP(Mailbox(), hostname="sink", tls_context=tls, authenticator=log_in), "127.0.0.1", 0),
        await listen(lambda: SMTP(Mailbox(), hostname="sink"), "127.0.0.1", 0, ssl=tls),
    ]
    plain, secure = webs = [HTTPServer(("127.0.0.1", 0), Hook) for _ in range(2)]
    secure.socket = tls.wrap_socket(secure.socket, server_side=True)
    for web in webs:
        threading.Thread(target=web.serve_forever, daemon=True).start()
    ports = [server.sockets[0].getsockname()[1] for server in servers] + [plain.server_port, secure.server_port]
    print(json.dumps(ports), flush=True)
    await asyncio.to_thread(sys.stdin.read)


asyncio.run(serve())

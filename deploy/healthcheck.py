"""The image's health check: the hub at the given port answers, with TLS or without. A standby is healthy too."""

import http.client
import json
import ssl
import sys

port = int(sys.argv[1])
unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # an admin's certificate does not name loopback
unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE

for hub in (
    http.client.HTTPSConnection("127.0.0.1", port, timeout=4, context=unverified),
    http.client.HTTPConnection("127.0.0.1", port, timeout=4),
):
    try:
        hub.request("GET", "/healthz")
        answer = hub.getresponse()
        said = json.load(answer)
    except (OSError, ValueError, http.client.HTTPException):
        continue
    print(said.get("detail", "The hub answers."))
    sys.exit(0 if answer.status == 200 or said.get("code") == "standby" else 1)
sys.exit(f"No hub answers on port {port}.")

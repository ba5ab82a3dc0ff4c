"""Run in a network namespace of its own: serves a catalog there, and visits it by IPv4 from a second namespace."""

import json
import socket
import subprocess
import sys
from urllib.parse import urlsplit

from serving import Client, serving

SERVER, VISITOR = "192.0.2.1", "192.0.2.2"


def visit():
    print("ready", flush=True)
    for address in map(str.strip, sys.stdin):
        print(json.dumps([status(address.partition("?")[0]), status(address)]), flush=True)


def status(address):
    try:
        return Client(address, SERVER).send("/api/search?image=1")[0]
    except ConnectionRefusedError:
        return "refused"


def serve(catalog):
    command, seen = ["unshare", "--net", sys.executable, __file__], {}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as visitor:
        visitor.stdout.readline()
        cable = f"""
            ip link set lo up
            ip link add here type veth peer name there netns {visitor.pid}
            ip address add {SERVER}/24 dev here
            ip link set here up
            nsenter --net -t {visitor.pid} ip address add {VISITOR}/24 dev there
            nsenter --net -t {visitor.pid} ip link set there up
        """
        subprocess.run(["sh", "-ec", cable], check=True)
        for host in ("127.0.0.1", SERVER, "::" if socket.has_dualstack_ipv6() else "0.0.0.0"):
            with serving(catalog, "--host", host) as (_, address):
                print(address, file=visitor.stdin, flush=True)
                seen[host] = {"printed": urlsplit(address).hostname, "statuses": json.loads(visitor.stdout.readline())}
    print(json.dumps(seen))


if __name__ == "__main__":
    serve(sys.argv[1]) if sys.argv[1:] else visit()

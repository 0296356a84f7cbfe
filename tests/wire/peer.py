"""peer.py FROM TO WHAT [QP]: sends a packet to a node's port 4791. Both are loopback addresses.

A flood is 16 MB of them, which is more than the node's socket holds.
It then waits a moment, and prints how many datagrams came back to its own port 4791.
"""
import ipaddress
import socket
import struct
import sys
import zlib

PORT = 4791
IP_MTU_DISCOVER, IP_PMTUDISC_DO = 10, 2
CONGESTION_EXPERIENCED = 3
source, destination, what = sys.argv[1:4]
target = int(sys.argv[4]) if sys.argv[4:] else 300
assert ipaddress.ip_address(source).is_loopback and ipaddress.ip_address(destination).is_loopback


def with_icrc(packet, source_port=PORT):
    size = 8 + len(packet) + 4
    ip = struct.pack(">BBHHHBBH", 0x45, 0xFF, 20 + size, 0, 0x4000, 0xFF, 17, 0xFFFF)
    ip += socket.inet_aton(source) + socket.inet_aton(destination)
    udp = struct.pack(">HHHH", source_port, PORT, size, 0xFFFF)
    covered = b"\xff" * 8 + ip + udp + packet[:4] + b"\xff" + packet[5:]
    return packet + struct.pack("<I", zlib.crc32(covered))


def bth(opcode, qp, version=0):
    return struct.pack(">BBHII", opcode, version, 0xFFFF, qp, 0)


def mad(attribute, qkey=0x80010000, mad_class=7):
    header = struct.pack(">BBBB12xH6x", 1, mad_class, 2, 3, attribute)
    return bth(0x64, 1) + struct.pack(">II", qkey, 1) + header + struct.pack(">II224x", 1, 2)


# Linux answers a DREQ for a connection that it does not know, and so does a node.
dreq = mad(0x15)
packets = {
    "dreq": with_icrc(dreq),
    "marked": with_icrc(dreq),
    "translated": with_icrc(dreq, source_port=PORT + 1),
    "empty": b"",
    "long": with_icrc(bth(0x04, 300) + bytes(8000)),
    "flood": with_icrc(bth(0x04, 300) + bytes(4000)),
    "version": with_icrc(bth(0x04, 300, version=1)),
    "qkey": with_icrc(mad(0x15, qkey=1)),
    "class": with_icrc(mad(0x15, mad_class=4)),
    "uc": with_icrc(bth(0x24, target) + bytes(16)),
    "ud": with_icrc(bth(0x64, target) + struct.pack(">II", 1, 300) + bytes(16)),
    "cnp": with_icrc(bth(0x81, 300) + bytes(16)),
}

with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as peer:
    peer.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)
    if what == "marked":
        peer.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, CONGESTION_EXPERIENCED)
    peer.bind((source, PORT))
    for _ in range(4000 if what == "flood" else 1):
        peer.sendto(packets[what], (destination, PORT))
    # Only an answer that is due is waited for at length.
    peer.settimeout(20 if what in ("dreq", "marked") and source == "127.0.0.3" else 0.05)
    try:
        print(len([peer.recv(9000)]))
    except socket.timeout:
        print(0)

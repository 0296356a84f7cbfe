"""Traffic for the tests of live interfaces: traffic.py FUNCTION ARGUMENT..."""
import random
import socket
import struct
import sys
import threading


def frame(version, protocol, port, size, tags=b""):
    """Has `size` bytes of payload, for an address that nobody has."""
    if protocol == socket.IPPROTO_UDP:
        segment = struct.pack("!4H", 1024, port, 8 + size, 0)
    else:
        segment = struct.pack("!2H2I2B3H", 1024, port, 0, 0, 0x50, 0x10, 1, 0, 0)
    segment += bytes(size)
    if version == 4:
        header = struct.pack("!3H2H2BH8B", 0x0800, 0x4500, 20 + len(segment), 0, 0, 64, protocol,
                             0, 192, 0, 2, 1, 192, 0, 2, 2)
    else:
        header = struct.pack("!HIH2B", 0x86DD, 6 << 28, len(segment), protocol, 64)
        header += 2 * socket.inet_pton(socket.AF_INET6, "2001:db8::99")
    return bytes.fromhex("020000000002020000000001") + tags + header + segment


def send(interface, frames):
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as raw:
        raw.bind((interface, 0))
        for each in frames:
            raw.send(each)


def mixed(interface, count):
    pick = random.Random(interface).choice
    tags = [b"", b"", b"\x81\0\0\x07", b"\x81\0\xa0\x07", b"\x81\0\0\x09"]
    send(interface, (frame(pick([4, 6]), pick([6, 17]), pick([53, 443, 8000, 8500, 9000]),
                           pick(range(20, 1400)), pick(tags)) for _ in range(int(count))))


def flood(interface, count, size):
    send(interface, int(count) * [frame(4, 17, 9, int(size) - 42)])


def open_socket(address, kind):
    result = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
    result.settimeout(20)
    result.bind(("", 5000))
    result.connect((address, 5000))
    return result


def udp_echo(address, count):
    """Every datagram of 100 bytes must come back."""
    with open_socket(address, socket.SOCK_DGRAM) as udp:
        for i in range(int(count)):
            udp.send(b"%100d" % i)
            assert udp.recv(200) == b"%100d" % i


def udp_merged(address):
    """Ten datagrams of 1000 bytes, left to segmentation offload."""
    with open_socket(address, socket.SOCK_DGRAM) as udp:
        udp.setsockopt(socket.IPPROTO_UDP, 103, 1000)
        udp.send(bytes(10000))


def tcp_echo(address, size):
    """A peer that swaps addresses connects the socket to itself."""
    data = random.Random(0).randbytes(int(size))
    with open_socket(address, socket.SOCK_STREAM) as tcp:
        threading.Thread(target=tcp.sendall, args=(data,), daemon=True).start()
        assert tcp.makefile("rb").read(len(data)) == data
        tcp.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("2i", 1, 0))


globals()[sys.argv[1]](*sys.argv[2:])

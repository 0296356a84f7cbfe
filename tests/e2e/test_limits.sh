#!/bin/bash
# Each limit on the command's input, at its value and just past it.
# shellcheck source=tests/support/caps.sh
source "$(dirname "$0")/../support/caps.sh"

small_folder /dev/shm 512m

python3 - <<'PYTHON'
from struct import pack

def pcap(name, frame):
    header = pack('<IHHQII', 0xa1b2c3d4, 2, 4, 0, 0, 1)
    open(name, 'wb').write(header + pack('<QII', 0, len(frame), len(frame)) + frame)

def block(kind, body):
    return pack('<II', kind, len(body) + 12) + body + pack('<I', len(body) + 12)

def pcapng(name, blocks):
    section = block(0x0a0d0d0a, pack('<IHHq', 0x1a2b3c4d, 1, 0, -1))
    open(name, 'wb').write(section + blocks + block(3, pack('<I', 60) + bytes(60)))

def ip4(protocol, payload):
    return pack('>BxHI2B10x', 0x45, 20 + len(payload), 0, 64, protocol) + payload

interface = block(1, pack('<II', 1, 0))
for name, more in ('at', 0), ('past', 1):
    pcap(f'frame.{name}', bytes((1 << 20) + more))
    pcapng(f'block.{name}', interface + block(0x777, bytes((16 << 20) - 12 + 4 * more)))
    pcapng(f'interfaces.{name}', interface * (65536 + more))

udp = pack('>HHI', 1, 7, 8 << 16)
extensions = pack('B7x', 60) * 100000 + pack('B7x', 17)
pcap('extensions', bytes(12) + pack('>HB5xB33x', 0x86dd, 0x60, 60) + extensions + udp)
pcap('labels', bytes(12) + pack('>H', 0x8847) + bytes(400000) + pack('>I', 256) + ip4(17, udp))
pcap('tags', bytes(12) + pack('>HH', 0x8100, 5) * 100000 + pack('>H', 0x800) + ip4(17, udp))
packet = ip4(17, udp)
for _ in range(3000):
    packet = ip4(4, packet)
pcap('tunnels', bytes(12) + pack('>H', 0x800) + packet)
PYTHON

# expect_packets WHAT EXPECTED ARGUMENT...: the counts of the rules.
expect_packets() {
	expect_status 0 rtally count --json "${@:3}"
	expect_equal "$1" "$2" "$(jq -r '[.rules[].packets] | join(" ")' <<<"$out")"
}

# expect_refusal STATUS MESSAGE ARGUMENT...
expect_refusal() {
	expect_status "$1" rtally count "${@:3}"
	expect_match "${*:3}" "$2" "$err"
}

for limit in 'frame 1048576' 'block 16777216' 'interfaces 65536'; do
	expect_packets "at the limit: $limit" 1 -r "${limit% *}.at" ether
	expect_refusal 1 "${limit#* }" -r "${limit% *}.past" ether
done

expect_packets "IPv6 extension headers" 1 -r extensions 'udp6 dst-port 7'
expect_packets "MPLS labels" 1 -r labels 'udp4 dst-port 7'
expect_packets "VLAN tags" '1 0' -r tags 'ether vlan 5' ip4
expect_packets "tunnels" '1 0' -r tunnels 'ip4 inner ip4 l4proto 4' 'ip4 inner udp4'
expect_refusal 2 inner -r tunnels 'ip4 inner ip4 inner udp4'

printf '%-4096s\n' ether >line.at
printf '%-4097s\n' ether >line.past
expect_packets "the longest line" 1 -r tags -f line.at
expect_refusal 2 'line 1: .*4096' -r tags -f line.past
expect_refusal 2 'line 1: .*4096' -r tags -f <(yes | tr -d '\n')
expect_refusal 2 'line 1048577: more rules than the limit of 1048576' -r tags -f <(yes ether)

# Each takes 900 flows.
seq 1200 | sed 's/.*/tcp4 vlan & src-port 1-65534 dst-port 1-65534/' >wide
expect_refusal 1 'rule 1166 .*' -r tags -f wide
expect_match "the cause" 'no room for more flows' "$err"

#!/bin/bash
# Frames that a capture cut short are reported when a rule might have matched them, and only then.
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/frames.sh
source "$source_root/tests/support/frames.sh"

macs=020000000002020000000001
ip4() { echo "0800 4500 ${2:-0064} 0000 0000 40$1 0000 c0000201 c0000202"; }
ip6() { echo "86dd 60000000 0040 $1 40 $(printf '20010db8%024x' 1 2)"; }
tcp4="$macs $(ip4 06) 0400 01bb"
tcp6="$macs $(ip6 06) 0400 01bb"
vxlan="$macs $(ip4 11) 0400 12b5 0050 0000 08000000 00000700 $tcp4"
gre="$macs $(ip4 2f) 0000 $(ip4 06) 0400 01bb"

# expect_cut COUNT FRAME SNAP_LENGTH ARGUMENT...: of one frame, which had 200 bytes.
expect_cut() {
	local bytes=${2// /}
	{ pcap_header && hex_frame "${length:-200}" "${bytes:0:2*$3}"; } >one.pcap
	expect_status 0 rtally count -r one.pcap --json "${@:4}"
	expect_equal "$3 bytes for ${*:4}" "$1 $1" "$(jq .cut <<<"$out") $(grep -c warning <<<"$err")"
}

expect_cut 1 "$tcp4" 37 'tcp4 dst-port 443'
expect_match "the warning" 'one.pcap: the snap length cut off .* in 1 frame, .* too low' "$err"
expect_cut 0 "$tcp4" 38 'tcp4 dst-port 443'
expect_cut 1 "$tcp4" 13 'ether vlan 7'
expect_cut 1 "$tcp4" 14 ip4
expect_cut 1 "$tcp4" 37 --first-match 'tcp4 dst-port 80' ether
expect_cut 1 "$tcp6" 54 'tcp6 dst-port 443'
expect_cut 1 "$macs $(ip6 00)" 54 tcp6
expect_cut 1 "$vxlan" 48 'udp4 vni 7'
expect_cut 1 "$vxlan" 87 'udp4 vni 7 inner tcp4 dst-port 443'
expect_cut 1 "$gre" 60 'ip4 inner tcp4 dst-port 443'

# The rules have what they need, or what was kept rules them out.
expect_cut 0 "$tcp4" 1 ether
expect_cut 0 "$tcp4" 14 ip6 'ether vlan 7' 'ether mpls-label 5'
expect_cut 0 "$tcp4" 36 'tcp4 src-port 1024' 'udp4 dst-port 53' 'ip4 inner ip4' \
	'tcp4 src-ip 10.0.0.0/8 dst-port 443'
expect_cut 0 "$tcp6" 54 'tcp4 dst-port 443' tcp6
expect_cut 0 "$vxlan" 60 'udp4 vni 7' 'udp4 vni 8 inner ip4' 'ip6 flow-label 1'
expect_cut 0 "$gre" 60 'ip4 gre-key 1' 'ip4 inner ether vlan 7' 'ip4 inner udp4 dst-port 53'
# These never had ports.
length=34 expect_cut 0 "$tcp4" 34 'tcp4 dst-port 443'
expect_cut 0 "$macs $(ip4 06 0014) 0000" 36 'tcp4 dst-port 443'

# More rules than are compared one by one, and then of more kinds.
printf 'udp4 dst-port %d\n' {1..200} >many.rules
expect_cut 0 "$tcp4" 36 -f many.rules
expect_cut 1 "$tcp4" 36 -f many.rules 'tcp4 src-port 1 dst-port 1' 'tcp4 src-port 1024 dst-port 1'
printf 'ip6 l4proto %d\n' {61..255} >many.rules
expect_cut 1 "$tcp4" 36 -f many.rules 'tcp4 dst-port 1'

{
	pcap_header
	for _ in {1..70}; do hex_frame 200 "$macs $(ip4 11)" && udp_frames 2 53; done
} >mixed.pcap
{ pcap_header && udp_frames 1 53; } >whole.pcap
expect_status 0 rtally count -r mixed.pcap -r whole.pcap -r - --json 'udp4 dst-port 53' \
	< <(cat mixed.pcap)
expect_equal "several files" 140 "$(jq .cut <<<"$out")"
expect_equal "each has its number" $'mixed.pcap 70\nstandard input 70' \
	"$(sed -En 's/.*warning: (.*): the snap .* in ([0-9]+) frames.*/\1 \2/p' <<<"$err")"

rtally run -- rtally count -d mlx5_0 'udp4 dst-port 53' >/dev/null 2>counter.err &
wait_until "the rule is in place" grep -qs "counting on" counter.err
expect_status 0 rtally replay mixed.pcap
expect_match "replay" 'mixed.pcap: the snap length .* in 70 frames' "$err"

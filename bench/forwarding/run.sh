#!/bin/bash
# run.sh BUILD: testpmd forwarding 64-byte frames in a loop between two ports that face each other.
# shellcheck source=bench/common.sh
source "$(dirname "$0")/../common.sh"
# shellcheck source=tests/support/testpmd.sh
source "$root/tests/support/testpmd.sh"
export XDG_RUNTIME_DIR=$scratch

# Eight bursts from each port.
in_flight=512

# forward NAME EAL_OPTION...: adds the millions of frames received a second to the file NAME.
forward() {
	local sent received rates

	testpmd_start "${@:2}" -- --rxd=1024 --txd=1024
	wait_until "the links are up" links_are_up
	testpmd 'start tx_first 8' 'show port stats all'
	sleep "${SECONDS_EACH:-1}"
	testpmd 'show port stats all'
	rates=$(values_of Rx-pps)
	echo "$(((${rates/ /+}) / 1000))e-3" >>"$1"

	testpmd stop
	sent=$(values_of TX-packets) received=$(values_of RX-packets)
	((${sent##* } - ${received##* } == in_flight)) || fail "$1 lost frames: $out"
	testpmd_quit
}

links_are_up() {
	testpmd 'show port info all'
	[[ $(grep -c 'Link status: up' <<<"$out") == 2 ]]
}

for ((round = 0; round < ${ROUNDS:-5}; round++)); do
	forward ours -a "$port0" -a "$port1"
	forward memif --no-pci --vdev "net_memif0,role=server,socket=$scratch/socket,socket-abstract=no" \
		--vdev "net_memif1,role=client,socket=$scratch/socket,socket-abstract=no"
done
print_row "testpmd forwarding, 64 bytes (net_memif)" "$(take_median ours)" "$(take_median memif)" Mpps '>=0.5'

# shellcheck shell=bash
# Writes small pcap files: pcap_header, and then any number of frames.

pcap_header() {
	printf '\xa1\xb2\xc3\xd4\0\x02\0\x04\0\0\0\0\0\0\0\0\0\0\xff\xff\0\0\0\x01'
}

# big_endian VARIABLE BYTES NUMBER: sets the variable to escapes for printf.
big_endian() {
	local -n escapes=$1
	local byte
	escapes=
	for ((byte = $2 - 1; byte >= 0; byte--)); do
		printf -v escapes '%s\\x%02x' "$escapes" $((($3 >> 8 * byte) & 255))
	done
}

# udp_frames COUNT DESTINATION_PORT [MICROSECONDS]: frames of 64 bytes from 192.0.2.1 to 192.0.2.2.
udp_frames() {
	local port seconds fraction frame i
	big_endian port 2 "$2"
	big_endian seconds 4 $((${3:-0} / 1000000))
	big_endian fraction 4 $((${3:-0} % 1000000))
	frame=$seconds$fraction'\0\0\0\x40\0\0\0\x40\x02\0\0\0\0\x02\x02\0\0\0\0\x01\x08\0'
	frame+='\x45\0\0\x32\0\0\0\0\x40\x11\xf6\xb7\xc0\0\x02\x01\xc0\0\x02\x02'
	frame+='\x04\0'$port'\0\x1e\0\0'
	for ((i = 0; i < $1; i++)); do
		printf '%b%22s' "$frame" ''
	done
}

# hex_frame LENGTH HEX: the captured part of a frame of that length. Spaces are skipped.
hex_frame() {
	local hex=${2// /} captured original
	big_endian captured 4 $((${#hex} / 2))
	big_endian original 4 "$1"
	# shellcheck disable=SC2001 # older shells have no & in a substitution
	printf '%b' '\0\0\0\0\0\0\0\0'"$captured$original$(sed 's/../\\x&/g' <<<"$hex")"
}

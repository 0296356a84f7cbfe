#!/bin/bash
# Stock ibv_*_pingpong, with every option that each one offers.
# shellcheck source=tests/support/sandbox.sh
source "$(dirname "$0")/../support/sandbox.sh"
# shellcheck source=tests/support/pair.sh
source "$source_root/tests/support/pair.sh"

# pingpong TRANSPORT OPTION...
pingpong() {
	pair "ibv_$1_pingpong" -g "${gid:-1}" -n 200 -c "${@:2}"
	expect_match "$* ${launch[*]} ${client_options[*]}" '^[0-9]+ iters in ' "$out"
	[[ $out$server_out != *'invalid data'* ]] || fail "$*: $out $server_out"
}

every_option() {
	for transport in rc uc ud srq; do
		pingpong $transport
		pingpong $transport -e
	done
	pingpong rc -N
	pingpong rc -o
	pingpong rc -O
	pingpong rc -o -P
	pingpong srq -o
	pingpong rc -t
	expect_match "timestamps rise" '^Max receive completion clock cycles = [1-9]' "$out"
}

launch=() client_options=()
every_option
pingpong rc -s 1
pingpong rc -s 3000000 -m 256 -n 20
pingpong uc -s 3000000 -n 20

client_options=(-d mlx5_1)
for gid in 0 3; do
	pingpong rc
	pingpong ud
done

gid=1 client_options=() launch=(taskset -c "$(one_core)")
every_option

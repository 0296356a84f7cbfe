/*
 * Socket filters. libpcap sorts out directions only after the kernel's buffer, where unwanted
 * frames would take room and count as dropped, and changing its filter discards what is waiting.
 */
#include "cli/live/filter.h"

#include <errno.h>
#include <linux/filter.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <sys/socket.h>

#include "lib/array.h"

int filter_attach(int socket, enum filter filter, uint32_t snap_length)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, snap_length),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_HATYPE),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARPHRD_LOOPBACK, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, filter == FILTER_BOTH_WAYS ? snap_length : 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	struct sock_fprog program = { ARRAY_SIZE(code), code };

	if (setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)))
		return errno;
	return 0;
}

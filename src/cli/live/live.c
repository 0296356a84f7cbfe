/* Captures on a Linux interface, and sends on it, through libpcap. */
#include "cli/live/live.h"

#include <errno.h>
#include <inttypes.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <poll.h>
#include <string.h>

#include <pcap/sll.h>

#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/live/filter.h"
#include "cli/live/interface.h"
#include "cli/live/libpcap.h"
#include "cli/message.h"
#include "nic/control.h"

#define KERNEL_BUFFER_SIZE (64 << 20)
#define WHOLE_FRAME 262144 /* libpcap's limit */
#define BATCH_FRAMES 256
#define VLAN_ALLOWANCE 8

#define MILLISECOND (NANOSECONDS_PER_SECOND / 1000)
#define CHECK_PERIOD_MS 100 /* for the interface's state, drops, and a signal just missed */
#define PATIENCE_MS 1000    /* for the kernel's last block, and for room to send */

static const struct use {
	enum filter filter;
	int snap_length;
	int block_timeout_ms; /* how long the kernel may keep a frame to itself */
	const char *fate_of_merged;
} uses[] = {
	[LIVE_COUNT] = { FILTER_BOTH_WAYS, 2048, 20, "each counts as one packet" },
	[LIVE_BRIDGE] = { FILTER_INCOMING, WHOLE_FRAME, 1,
			  "plain TCP is cut up again, and the others count as one packet each" },
};

struct live {
	const char *name;
	enum live_use use;
	struct libpcap pcap;
	pcap_t *handle;
	int socket;
	enum frame_link link;
	struct interface interface;
	uint64_t next_check;

	struct pcap_stat statistics; /* these wrap around, and so does `seen` */
	unsigned int seen;
	uint64_t dropped, merged;

	live_taker *take;
	void *context;
	int take_status;
	/* The batch holds copies, because libpcap lends each frame for one call only. */
	size_t count, used;
	uint64_t bytes;
	struct frame frames[BATCH_FRAMES];
	uint8_t copies[2 * WHOLE_FRAME];
};

static int fail_to_activate(const struct live *live, int status)
{
	const char *detail = live->pcap.geterr(live->handle);

	if (status == PCAP_ERROR_PERM_DENIED)
		return fail("capturing on %s needs CAP_NET_RAW\n"
			    "To give it to this command alone, put this in front:\n"
			    "sudo -E setpriv --reuid $(id -u) --regid $(id -g) --init-groups "
			    "--inh-caps +net_raw --ambient-caps +net_raw",
			    live->name);
	if (status == PCAP_ERROR_NO_SUCH_DEVICE)
		return fail("there is no interface called '%s'\n'ip link' lists them.", live->name);
	if (status == PCAP_ERROR_IFACE_NOT_UP)
		return fail("%s is down\n'ip link set %s up' brings it up.", live->name,
			    live->name);
	return fail("%s: %s", live->name, *detail ? detail : live->pcap.statustostr(status));
}

static int activate(struct live *live)
{
	const struct libpcap *pcap = &live->pcap;
	const struct use *use = &uses[live->use];
	char problem[PCAP_ERRBUF_SIZE];
	int status;

	live->handle = pcap->create(live->name, problem);
	if (!live->handle)
		return fail("%s: %s", live->name, problem);
	/* libpcap would take an empty name for `any`. */
	if (!*live->name || strlen(live->name) >= IFNAMSIZ)
		return fail_to_activate(live, PCAP_ERROR_NO_SUCH_DEVICE);
	pcap->set_snaplen(live->handle, use->snap_length);
	pcap->set_timeout(live->handle, use->block_timeout_ms);
	pcap->set_buffer_size(live->handle, KERNEL_BUFFER_SIZE);
	pcap->set_promisc(live->handle, true);
	status = pcap->activate(live->handle);
	if (status < 0)
		return fail_to_activate(live, status);
	live->socket = pcap->fileno(live->handle);
	if (pcap->setnonblock(live->handle, true, problem))
		return fail("%s: %s", live->name, problem);
	return EXIT_SUCCESS;
}

static int choose_link(struct live *live)
{
	int type = live->pcap.datalink(live->handle);

	/* libpcap puts VLAN tags back into the first version only. */
	if (type == DLT_LINUX_SLL2 && live->pcap.set_datalink(live->handle, DLT_LINUX_SLL) == 0)
		type = DLT_LINUX_SLL;
	if (type == DLT_EN10MB)
		live->link = FRAME_LINK_ETHERNET;
	else if (type == DLT_LINUX_SLL)
		live->link = FRAME_LINK_COOKED;
	else if (type == DLT_RAW)
		live->link = FRAME_LINK_RAW_IP;
	else
		return fail("%s has link type %d, which carries neither Ethernet nor IP",
			    live->name, type);
	return EXIT_SUCCESS;
}

static int prepare_bridge(struct live *live)
{
	if (live->link != FRAME_LINK_ETHERNET)
		return fail("%s is not an Ethernet interface, which a bridge needs", live->name);
	if (live->interface.is_loopback)
		return fail("%s would hand the device its own frames back\n"
			    "Bridge to one end of a veth pair instead.",
			    live->name);
	/* For what was collected before the filter was in place. */
	live->pcap.setdirection(live->handle, PCAP_D_IN);
	return EXIT_SUCCESS;
}

static int admit(const struct live *live, uint32_t snap_length)
{
	int error = filter_attach(live->socket, uses[live->use].filter, snap_length);

	return error ? fail("cannot filter %s: %s", live->name, strerror(error)) : EXIT_SUCCESS;
}

static int start(struct live *live)
{
	if (libpcap_load(&live->pcap) || activate(live) ||
	    admit(live, uses[live->use].snap_length) || choose_link(live))
		return EXIT_FAILURE;
	interface_read(live->socket, &live->interface);
	if (!live->interface.is_up)
		return fail_to_activate(live, PCAP_ERROR_IFACE_NOT_UP);
	return live->use == LIVE_BRIDGE ? prepare_bridge(live) : EXIT_SUCCESS;
}

int live_open(const char *name, enum live_use use, live_taker *take, void *context,
	      struct live **result)
{
	struct live *live = calloc(1, sizeof(*live));

	if (!live)
		return fail("out of memory");
	live->name = name;
	live->use = use;
	live->take = take;
	live->context = context;
	if (start(live)) {
		live_close(live);
		return EXIT_FAILURE;
	}
	*result = live;
	return EXIT_SUCCESS;
}

void live_close(struct live *live)
{
	if (live && live->handle)
		live->pcap.close(live->handle);
	free(live);
}

static void hand_over(struct live *live)
{
	if (live->count && live->take_status == EXIT_SUCCESS)
		live->take_status =
			live->take(live->context, live->frames, live->count, live->bytes);
	live->count = live->used = live->bytes = 0;
}

static void add_to_batch(void *context, const struct frame *frame)
{
	struct live *live = context;

	if (live->count == BATCH_FRAMES || frame->captured > sizeof(live->copies) - live->used)
		hand_over(live);
	live->frames[live->count] = *frame;
	live->frames[live->count++].data =
		memcpy(live->copies + live->used, frame->data, frame->captured);
	live->used += frame->captured;
	live->bytes += frame->length;
}

static bool exceeds_mtu(const struct interface *interface, uint32_t length)
{
	return length > interface->mtu + ETHER_HDR_LEN + VLAN_ALLOWANCE;
}

static void note_length(struct live *live, uint32_t length)
{
	/* Before the warning, see whether the MTU has just been raised. */
	if (!live->merged && exceeds_mtu(&live->interface, length))
		interface_read(live->socket, &live->interface);
	if (!exceeds_mtu(&live->interface, length))
		return;
	if (!live->merged++)
		warning("offloads merge frames on %s (one has %" PRIu32 " bytes); %s\n"
			"'ethtool -K %s gro off lro off gso off tso off tx-udp-segmentation off' "
			"stops that; with a veth pair, do it at both ends.",
			live->name, length, uses[live->use].fate_of_merged,
			live->interface.is_any ? "IFACE" : live->name);
}

static uint16_t hardware_type(const struct frame *frame)
{
	const uint8_t *type = frame->data + offsetof(struct sll_header, sll_hatype);

	return type[0] << 8 | type[1];
}

static void on_frame(u_char *context, const struct pcap_pkthdr *header, const u_char *data)
{
	struct live *live = (struct live *)context;
	struct frame frame = { data, header->caplen, header->len, live->link };
	bool is_loopback = live->interface.is_loopback;

	live->seen++;
	/* The cooked header is libpcap's: a frame counts as it does on its own interface. */
	if (live->link == FRAME_LINK_COOKED) {
		is_loopback = hardware_type(&frame) == ARPHRD_LOOPBACK;
		frame.length -= SLL_HDR_LEN;
		if (is_loopback || hardware_type(&frame) == ARPHRD_ETHER)
			frame.length += ETHER_HDR_LEN;
	}
	if (!is_loopback)
		note_length(live, frame.length);
	if (live->use == LIVE_BRIDGE)
		nic_finish_offloads(&frame, live->interface.mtu, add_to_batch, live);
	else
		add_to_batch(live, &frame);
}

/* Gives the number of frames, or a negative one if libpcap failed. */
static int dispatch(struct live *live)
{
	int count = live->pcap.dispatch(live->handle, -1, on_frame, (u_char *)live);

	hand_over(live);
	return count;
}

static int read_statistics(struct live *live)
{
	struct pcap_stat earlier = live->statistics, *now = &live->statistics;
	uint64_t dropped;

	if (live->pcap.stats(live->handle, now))
		return fail("%s: %s", live->name, live->pcap.geterr(live->handle));
	dropped = (uint64_t)(now->ps_drop - earlier.ps_drop) + (now->ps_ifdrop - earlier.ps_ifdrop);
	if (dropped && !live->dropped)
		warning("frames on %s come faster than they are read, and are being dropped",
			live->name);
	live->dropped += dropped;
	return EXIT_SUCCESS;
}

static int check_interface(struct live *live)
{
	bool was_up = live->interface.is_up;

	live->next_check = monotonic_time() + CHECK_PERIOD_MS * MILLISECOND;
	interface_read(live->socket, &live->interface);
	if (live->interface.is_gone)
		return fail("%s has disappeared", live->name);
	if (was_up && !live->interface.is_up)
		warning("%s has gone down; waiting for it", live->name);
	if (!was_up && live->interface.is_up)
		note("%s is up again", live->name);
	return read_statistics(live);
}

static bool wait_for(const struct live *live, short events, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = live->socket, .events = events }, 1, timeout_ms) > 0;
}

int live_read(struct live *live, uint64_t deadline)
{
	int count = dispatch(live);
	uint64_t now = monotonic_time();

	if ((count < 0 || now >= live->next_check) && check_interface(live))
		return EXIT_FAILURE;
	if (count < 0)
		return fail("%s: %s", live->name, live->pcap.geterr(live->handle));
	if (deadline > live->next_check)
		deadline = live->next_check;
	if (!count && deadline > now)
		wait_for(live, POLLIN, (int)((deadline - now + MILLISECOND - 1) / MILLISECOND));
	return live->take_status;
}

static bool kernel_holds_frames(const struct live *live)
{
	return (int)(live->statistics.ps_recv - live->statistics.ps_drop - live->seen) > 0;
}

/*
 * The kernel parts with a half-filled block only when its timer runs out. Patience has a limit
 * because `seen` stays behind if libpcap skipped a frame that came before the filter.
 */
int live_stop(struct live *live)
{
	uint64_t limit = monotonic_time() + PATIENCE_MS * MILLISECOND;

	if (admit(live, 0) || read_statistics(live))
		return EXIT_FAILURE;
	while (kernel_holds_frames(live) && live->take_status == EXIT_SUCCESS) {
		uint64_t now = monotonic_time();

		if (dispatch(live) > 0)
			limit = monotonic_time() + PATIENCE_MS * MILLISECOND;
		else if (now < limit)
			wait_for(live, POLLIN, CHECK_PERIOD_MS);
		else
			break;
	}
	return live->take_status;
}

int live_send(struct live *live, const struct frame *frame)
{
	while (live->pcap.inject(live->handle, frame->data, frame->length) < 0) {
		int error = errno;

		if (error != EAGAIN || interrupted() || !wait_for(live, POLLOUT, PATIENCE_MS))
			return error;
	}
	return 0;
}

uint64_t live_dropped(const struct live *live)
{
	return live->dropped;
}

uint64_t live_merged(const struct live *live)
{
	return live->merged;
}

/*
 * The software NIC's control header: the command's only way in besides verbs, netlink and sysfs.
 *
 * A process has at most one fabric open through it, and calls it from one thread at a time.
 * Functions return 0 or a positive errno, and nic_error() then describes the failure.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "nic/fault.h"
#include "nic/finding.h"
#include "nic/frame.h"
#include "nic/node.h"
#include "nic/qp_status.h"

/* The last failure: its cause and, where there is one, the way out. */
const char *nic_error(void);

#define NIC_MAX_DEVICES 16

struct nic_settings {
	const char *folder;		  /* NULL: $RTALLY_FABRIC, or else the user's own */
	unsigned int devices;		  /* 0: not specified */
	const char *profile;		  /* NULL: not specified */
	const struct node_settings *node; /* the same; it has an address for each device */
	/*
	 * Whether an unused fabric takes defaults for what is not specified, or keeps its settings.
	 */
	bool reset_unused;
	/* The process will not inject or tap frames, so opening need not wait for any other. */
	bool owns_nothing;
	/*
	 * If not NULL: called from any thread, several times a second, while a stopped process
	 * keeps others from changing the fabric. Calls that only read do not wait for such a
	 * process.
	 */
	void (*on_stall)(const char *message);
};

/*
 * Joins a fabric, making it if need be, and names it in $RTALLY_FABRIC so that verbs, netlink
 * and sysfs calls of this process and its children reach it. The calling thread must outlive
 * the use of the fabric.
 */
int nic_open(const struct nic_settings *settings);

/* The same with a new fabric that nobody else knows. */
int nic_open_private(unsigned int devices);

/* Removes a private fabric's folder. Devices that are open go on working. */
void nic_unlink_private(void);

void nic_close(void);

/*
 * Whether a change to the open fabric, such as opening a device, would wait for a stopped process.
 * It takes a second to be sure of that, and nic_error() then names the process.
 */
bool nic_is_stalled(void);

/*
 * Starts a run: the programs that this process starts from now on use this fabric or none.
 * Unless `run` is NULL, the options apply to them, and their counts are kept under that id.
 */
int nic_begin_run(const struct run_options *options, uint32_t *run);

/*
 * On a node, tells the peers of programs that have ended or are dying, as a kernel would. The
 * packets count for `run`, which is the id from nic_begin_run(), or 0.
 */
void nic_end_connections(uint32_t run);

/* Finds one of the user's nodes that is in use in its default folder, unless a fabric is open. */
bool nic_find_node(char folder[static PATH_MAX]);

/* Fails if the programs of a run may have used another fabric, because this one was removed. */
int nic_check_fabric(void);

struct nic_captured_frame {
	uint64_t time; /* nanoseconds since 1970 */
	unsigned int device;
	bool is_inbound; /* it comes from outside the run */
	const uint8_t *data;
	uint32_t length;
};

struct nic_capture_reader {
	/* These two are called from a thread of the NIC's. Returning false ends the capture. */
	bool (*take)(void *context, const struct nic_captured_frame *frame);
	bool (*idle)(void *context); /* no frame is waiting */
	/* nic_end_capture() calls it after each second that it has waited for those. */
	void (*on_delay)(void *context);
	void *context;
};

/* Collects the traffic of the run's processes, which wait if the reader is slow. */
int nic_begin_capture(uint32_t run, const struct nic_capture_reader *reader);

/*
 * Returns once the reader has had all that was sent. Fails if a process could not send something.
 */
int nic_end_capture(void);

#define NIC_MAX_TOTALS 192

struct nic_totals {
	size_t count;
	struct nic_total {
		const char *name;
		uint64_t value;
	} entries[NIC_MAX_TOTALS];
};

/* Every counter, with what a run and the runs inside it have added to it on all devices. */
void nic_read_run(uint32_t run, struct nic_totals *totals);

/* NULL if there is no counter of that name. */
const struct nic_total *nic_find_total(const struct nic_totals *totals, const char *name);

struct nic_finding {
	enum finding_kind kind;
	char message[FINDING_MESSAGE_SIZE];
	uint64_t count;
	uint64_t age_ns;      /* of the latest */
	int pid;	      /* 0 if it is not known, or has none in this PID namespace */
	uint32_t device;      /* or NO_DEVICE */
	uint32_t qp, peer_qp; /* each may be 0 */
	bool has_wr_id;
	uint64_t wr_id;
	bool allowed;
	bool shown; /* a process of the run has printed it */
};

struct nic_finding_list {
	struct nic_finding *findings;
	size_t count;
};

/* Those of a run and of the runs inside it, or for 0 all that the fabric has. Oldest first. */
int nic_list_findings(uint32_t run, struct nic_finding_list *list);
void nic_free_findings(struct nic_finding_list *list);

const char *nic_finding_name(enum finding_kind kind);

struct nic_qp {
	uint32_t number;
	bool has_answered; /* false, and no status, if its process is stopped */
	struct qp_status status;
};

struct nic_qp_list {
	struct nic_qp *qps; /* by number; the caller frees it */
	size_t count;
};

/*
 * Asks every process for the status of its QPs, and waits a moment for those that do not answer.
 * RSS QPs, and those that are newer than the answer, are left out.
 */
int nic_list_qps(struct nic_qp_list *list);

struct nic_region {
	unsigned int device;
	uint32_t id;
	uint32_t key;		/* both lkey and rkey */
	uint64_t address, iova; /* in its process; and in requests */
	const char *access;	/* "LOCAL_WRITE|REMOTE_READ", or "0" */
};

struct nic_region_list {
	struct nic_region *regions; /* by device and id */
	size_t count;
	void *access_names; /* holds the regions' texts */
};

/* The caller frees the list, after a failure too. */
int nic_list_regions(struct nic_region_list *list);
void nic_free_regions(struct nic_region_list *list);

/* The fabric's profile. */
const char *nic_profile(void);

/* False if no fabric is open, or its profile has no DevX. */
bool nic_has_devx(void);

/* Gives the index of the device of that name, or of the first one for NULL. */
int nic_find_device(const char *name, unsigned int *device);
const char *nic_device_name(unsigned int device);
unsigned int nic_device_count(void);

enum nic_inject_flags {
	NIC_INJECT_LOSSLESS = 1 << 0, /* frames wait for receive buffers */
	NIC_INJECT_COPIES = 1 << 1,   /* they were injected before: count no obstacles again */
};

/* Hands frames to a device as if from the wire. They are counted when this returns. */
int nic_inject(unsigned int device, const struct frame *frames, size_t count, unsigned int flags);

/* Waits until every injected frame has been put in a receive buffer or dropped. */
int nic_flush(void);

/* How many injected frames matched a flow whose queue cannot take their size or link type. */
uint64_t nic_unfit_frames(void);

/* The injected frames that rules above the root table may have miscounted. */
const struct sw_table_losses *nic_sw_table_losses(void);

/* How many injected frames may have missed a flow because the capture truncated a field. */
uint64_t nic_cut_frames(void);

/* The same for each other obstacle: a reason why the parser could not reach a header. */
const struct obstacle_counts *nic_obstacles(void);

/* For the frames that this process injects, UDP to that port is VXLAN too, if its header fits. */
void nic_add_vxlan_port(uint16_t port);

#define NIC_MAX_TUNNELLED 4096

struct nic_tunnels {
	/* Counted whether or not a flow matches on the hidden header. No frame is in both lists. */
	struct obstacle_counts outer_obstacles;
	struct obstacle_counts inner_obstacles; /* in a tunnel's header or behind it */
	size_t count;
	struct frame frames[NIC_MAX_TUNNELLED]; /* whose inner headers can be read */
};

/*
 * Until NULL is given, nic_inject() adds the tunnelled frames that it sees to `tunnels`, which must
 * have room for all. It sees none on a device whose flows match on no field.
 */
void nic_watch_tunnels(struct nic_tunnels *tunnels);

/* The header fields that can be watched are numbered from 0. Gives NULL past the last. */
const char *nic_field_name(unsigned int field);

/* False for the fields of a tunnel's own header. */
bool nic_field_has_layers(unsigned int field);

enum nic_layer {
	NIC_LAYER_OF_FLOW, /* the innermost that the flow names */
	NIC_LAYER_OUTER,
	NIC_LAYER_INNER,
};

enum nic_value_type {
	NIC_VALUE_ABSENT,
	NIC_VALUE_NUMBER,
	NIC_VALUE_MAC,
	NIC_VALUE_IP4,
	NIC_VALUE_IP6,
};

/*
 * A field's value is one word: an enum nic_value_type from this bit up, and below it a number, or
 * an address as one. An IP address has two more, for the halves of an IPv6 address. The rest is
 * zero.
 */
#define NIC_VALUE_TYPE_SHIFT 48
#define NIC_MAX_VALUE_WORDS 3

unsigned int nic_field_words(unsigned int field);

struct nic_hit {
	uint32_t tag;
	uint32_t length;
};

enum nic_tag_flags {
	NIC_TAG_INNER = 1 << 0, /* its flows name inner headers */
	NIC_TAG_ROCE = 1 << 1,	/* decode RoCE's fields from UDP on any port, not only 4791 */
};

#define NIC_MAX_WATCHED 8
#define NIC_MAX_HITS 64 /* in one call */

struct nic_watch {
	unsigned int field_count;
	struct nic_watched_field {
		unsigned int field;
		enum nic_layer layer;
	} fields[NIC_MAX_WATCHED];
	const uint8_t *tag_flags; /* an enum nic_tag_flags for each tag that a flow may have */
	uint32_t last_tag;
	/* `words` has the values of all fields for the first hit, then those for the next. */
	void (*see)(void *context, const struct nic_hit *hits, const uint64_t *words,
		    unsigned int count);
	void *context;
};

/*
 * From now on, nic_inject() calls `see` with the fields of each frame that hits a tagged flow, once
 * for each such flow. `watch` must stay valid.
 */
void nic_watch_fields(const struct nic_watch *watch);

/*
 * Does in software the TSO and checksum offloads that Linux has left undone in an Ethernet frame,
 * and gives the resulting frames to `take`. TCP beyond `mtu` is segmented, and TCP and UDP
 * checksums are completed. Any other frame is passed on unchanged.
 */
void nic_finish_offloads(const struct frame *frame, uint32_t mtu,
			 void (*take)(void *context, const struct frame *frame), void *context);

/*
 * Stops this process's flows from raising findings when they exceed an adapter's table size. It is
 * for a caller that moves on to another table when an adapter reports that one is full.
 */
void nic_lift_flow_limits(void);

bool nic_has_flows(unsigned int device);

/*
 * Starts collecting the frames that leave a device for the wire: all that it sends, except what
 * is addressed to a device of the fabric. The tap lasts until nic_close().
 */
int nic_tap_open(unsigned int device);

/* Hands the collected frames to `take`, waiting up to `timeout_ns` if there are none. */
void nic_tap_read(void (*take)(void *context, unsigned int device, const struct frame *frame),
		  void *context, uint64_t timeout_ns);

struct ibv_flow_attr;

struct nic_flow {
	/* Its type, priority and flags, followed by its specs as given, without the actions. */
	struct ibv_flow_attr *attr;
	unsigned int device;
	uint32_t id;	   /* unique among a device's live flows */
	int pid;	   /* 0 if it has none in this PID namespace */
	uint32_t owner_id; /* tells the fabric's processes apart */
	char command[16];
	uint32_t qp_number;
	bool drops;
	bool tagged;
	uint32_t tag;
	bool destroyed;

	/* Of flows that verbs did not create. */
	bool rule_unknown; /* `attr` has no specs, but the flow does not match everything */
	bool in_group;	   /* it stands for a counter that software steering has counted in */
	bool jumps, rewrites;

	/*
	 * Counts belong to a counters object, which flows may share. One of those flows shows
	 * them, and the others are `counted_elsewhere` and show 0, so that a list can be added up.
	 */
	bool counted;
	bool counted_elsewhere;
	uint32_t counters_id;
	uint64_t packets, bytes;
};

struct nic_flow_list {
	struct nic_flow *flows;
	size_t count;
	/* Destroyed flows that did not fit in the run's history. */
	struct {
		uint64_t flows, packets, bytes;
	} omitted;
};

/* The live flows of every device, by device and id. */
int nic_list_flows(struct nic_flow_list *list);

/* The flows of a run and of the runs inside it: destroyed ones that counted, then live ones. */
int nic_list_run_flows(uint32_t run, struct nic_flow_list *list);

void nic_free_flows(struct nic_flow_list *list);

struct nic_fault {
	uint32_t id;
	uint32_t run; /* that it belongs to, or 0 */
	struct fault fault;
	uint64_t fired;
	bool ending; /* cleared, but its device stays removed until programs have closed it */
};

struct nic_fault_list {
	size_t count;
	struct nic_fault faults[MAX_FAULTS];
};

/*
 * The calls that change faults return once the change is in effect in every process that it
 * concerns. ETIMEDOUT: the change is made, but one of those processes is stopped.
 */

/* The fault of a run hits that run's processes, and ends with it. Any other lasts until cleared. */
int nic_set_fault(const struct fault *fault, uint32_t run, struct nic_fault *result);

/* 0 clears all. */
int nic_clear_fault(uint32_t id);

/* Brings up a port that a fault has taken down: that device's, or every one for FAULT_ANY. */
int nic_restore_link(uint32_t device);

/* By id. */
void nic_list_faults(struct nic_fault_list *list);

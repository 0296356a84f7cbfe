/* The taking of one snapshot, device by device. */
#pragma once

#include "lib/stats/kept_files.h"
#include "lib/stats/nldev.h"
#include "lib/stats/snapshot.h"

#define NETLINK_KINDS (RTALLY_KIND_QP | RTALLY_KIND_QP_SET | RTALLY_KIND_MR)

struct owner {
	uint32_t tid;
	uint32_t pid;
	const char *name;
};

struct scan {
	struct rtally_snapshot *snapshot;
	unsigned int kinds;
	struct nldev *nldev;	   /* NULL without netlink */
	struct kept_files *kept;   /* may be NULL */
	struct owner owners[1024]; /* a cache, by thread id */

	/* The device in hand. */
	const char *device;
	int folder;
	bool on_netlink;
	uint32_t netlink_index;
};

/* sysfs.c: adds the device's record and its ports. */
void scan_sysfs(struct scan *scan);

/* netlink.c: adds the device's QPs, sets and regions. */
void scan_resources(struct scan *scan);

/* Adds the port's hardware counters, optional ones too. False if netlink has none. */
bool scan_netlink_counters(struct scan *scan, struct rtally_record *port);
void scan_qp_mode(struct scan *scan, struct rtally_record *port);

/* Adds a driver's counter, as hw_NAME if one of InfiniBand's own already has its name. */
void scan_add_hardware_counter(struct scan *scan, struct rtally_record *port, const char *name,
			       uint64_t value);

/* owner.c: sets the record's thread, process and owner from its netlink entry. */
void scan_owner(struct scan *scan, struct rtally_record *record, struct attributes entry);

/*
 * librtally: counts flows and reads statistics on RDMA devices, real or software.
 *
 * Functions that return int give 0 or a positive errno, and rtally_error() then describes the
 * failure. An object may be used by one thread at a time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ibv_context;
struct ibv_flow_attr;

const char *rtally_version(void);

/* The calling thread's last failure: its cause and, where there is one, the way out. */
const char *rtally_error(void);

/* Devices */

/* Opens the device of that name, or the first one for NULL. ENODEV: there is none. */
int rtally_device_open(const char *name, struct ibv_context **device);
void rtally_device_close(struct ibv_context *device);

/* Whether this is rtally's software NIC. */
bool rtally_device_is_software(struct ibv_context *device);

/* Asks the kernel whether it serves flow counters on this device. ENOTSUP: it does not. */
int rtally_device_probe_counters(struct ibv_context *device);

/* Rules: an ordered list, numbered from 0 */

#define RTALLY_MAX_RULES 1048576
#define RTALLY_MAX_LINE 4096 /* bytes of UTF-8 */

struct rtally_rules;

int rtally_rules_create(struct rtally_rules **rules);
void rtally_rules_destroy(struct rtally_rules *rules);

/* Appends one rule, such as "web: tcp4 dst-port 443". EINVAL: a bad rule. E2BIG: past a limit. */
int rtally_rules_add(struct rtally_rules *rules, const char *rule);

/* Appends a file's rules, or none of them on failure. "-" is standard input. */
int rtally_rules_load(struct rtally_rules *rules, const char *path);

size_t rtally_rules_count(const struct rtally_rules *rules);

/*
 * A rule's words without its name, and its name, which is the same text for a rule that has none.
 * Both are UTF-8 and last as long as the list. Several rules may have one name.
 */
const char *rtally_rules_text(const struct rtally_rules *rules, size_t index);
const char *rtally_rules_name(const struct rtally_rules *rules, size_t index);

/* Whether a rule asks for UDP port 4791. A device's own RDMA traffic never reaches a flow. */
bool rtally_rules_names_roce(const struct rtally_rules *rules, size_t index);

/*
 * Writes what a flow's specs match as a rule, leaving out actions. What the rule language cannot
 * say appears as "FIELD VALUE/MASK". ENOSPC: the text was cut. EINVAL: an unknown spec.
 */
int rtally_flow_format(const struct ibv_flow_attr *flow, char *text, size_t size);

/* Counting: a tally is a list of rules installed on a device */

struct rtally_tally;

struct rtally_count {
	uint64_t packets;
	uint64_t bytes;
};

enum rtally_tally_flags {
	RTALLY_FIRST_MATCH = 1 << 0, /* a packet counts once, for the earliest rule */
	RTALLY_WITH_TOTAL = 1 << 1,  /* also count every packet, for rtally_tally_read_total() */
	RTALLY_UNSHARED = 1 << 2,    /* nobody else can count on this device: claim no levels */
};

/*
 * Starts counting what a port (1 is the first) receives, without taking a packet from anyone.
 * The rules may be destroyed afterwards; the device must stay open.
 *
 * ENOTSUP: the verbs headers, the provider or the kernel lack flow counters.
 * ERANGE: the rules overlap more than the device's priority levels allow.
 * EBUSY: other tallies on this port have claimed too many of those levels.
 */
int rtally_tally_start(struct ibv_context *device, uint8_t port, const struct rtally_rules *rules,
		       unsigned int flags, struct rtally_tally **tally);

/* What a rule has counted since the start. */
int rtally_tally_read(struct rtally_tally *tally, size_t index, struct rtally_count *count);

/* Every packet, matched or not. ENODATA: not asked for, or the rules left no priority level. */
int rtally_tally_read_total(struct rtally_tally *tally, struct rtally_count *count);

void rtally_tally_stop(struct rtally_tally *tally);

#ifdef __cplusplus
}
#endif

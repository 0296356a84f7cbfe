/* The header at the start of a fabric's shared memory. */
#pragma once

#include <stdatomic.h>

#include "nic/fabric/device.h"
#include "nic/fabric/fault.h"
#include "nic/fabric/heap.h"
#include "nic/fabric/process.h"
#include "nic/fabric/profile.h"
#include "nic/fabric/ring_pair.h"
#include "nic/fabric/shared.h"

/* Raise it with every change to a structure that lives in the fabric. */
#define FABRIC_LAYOUT_VERSION 8

#define FABRIC_MAGIC "rtally\n"
#define FABRIC_JOURNAL_SIZE 32768

/* The same in every layout version. */
struct fabric_label {
	char magic[8];
	uint32_t version;
	uint32_t header_size;
};

struct fabric_journal {
	_Atomic uint64_t sequence; /* rises just before and just after the journal is emptied */
	_Atomic uint32_t used;
	_Alignas(16) char entries[FABRIC_JOURNAL_SIZE];
};

struct fabric_state {
	struct fabric_label label;
	char boot_id[40];
	enum fabric_profile profile;
	uint32_t device_count;
	struct node_settings node;

	_Alignas(CACHE_LINE) _Atomic uint32_t lock; /* see lock.c */
	_Atomic uint32_t last_attachment;
	struct fabric_heap heap;
	struct ring_pair_pool rings;
	_Atomic uint32_t last_key_index; /* so that memory keys differ between processes */
	_Atomic uint32_t process_slots;	 /* how many of `processes` have ever been used */
	fabric_ref processes[FABRIC_MAX_PROCESSES];
	fabric_ref findings; /* a list of struct finding_record */
	struct cm_tables cm;

	struct fabric_device devices[FABRIC_MAX_DEVICES];
	_Alignas(CACHE_LINE) struct fault_table faults;
	_Atomic uint32_t status_requests; /* see engine/qp/status.h */
	struct extent_table extents;
	struct fabric_journal journal;
};

/* Where the heap starts. */
#define FABRIC_HEADER_SIZE align_up(sizeof(struct fabric_state), EXTENT_SIZE)

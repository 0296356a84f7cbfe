/* What stands at the start of a fabric's shared memory. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "nic/fabric/device.h"
#include "nic/fabric/fault.h"
#include "nic/fabric/link.h"
#include "nic/fabric/member.h"
#include "nic/fabric/profile.h"
#include "nic/fabric/shared.h"

/* Raise it with every change to a structure that lives in the fabric. */
#define FABRIC_LAYOUT_VERSION 1

#define FABRIC_MAGIC "rtally\n"
#define FABRIC_SIZE_CLASSES 96
#define FABRIC_JOURNAL_SIZE 32768

/* The same in every layout version. */
struct fabric_label {
	char magic[8];
	uint32_t version;
	uint32_t header_size;
};

struct fabric_heap {
	uint32_t capacity; /* the size of the file, which is sparse */
	uint32_t backed;   /* how much of it has memory behind it */
	uint32_t top;
	fabric_ref free[FABRIC_SIZE_CLASSES];
	fabric_ref retired; /* freed in this transaction, so still needed to undo it */
};

struct fabric_journal {
	_Atomic uint32_t used;
	_Alignas(8) char entries[FABRIC_JOURNAL_SIZE];
};

struct fabric {
	struct fabric_label label;
	char boot_id[40];
	enum fabric_profile profile;
	uint32_t device_count;

	_Alignas(CACHE_LINE) pthread_mutex_t lock;
	struct fabric_heap heap;
	struct link_pool links;
	_Atomic uint32_t last_key_index; /* so that memory keys differ between processes */
	uint32_t member_slots;		 /* how many of `members` have ever been used */
	fabric_ref members[FABRIC_MAX_MEMBERS];
	fabric_ref cm_ports[CM_PORT_BUCKETS];

	struct fabric_device devices[FABRIC_MAX_DEVICES];
	_Alignas(CACHE_LINE) struct fault_table faults;
	struct fabric_journal journal;
};

/* Makes a mutex that processes share and that outlives its holder. */
void fabric_mutex_init(pthread_mutex_t *mutex);

/* Readies a fabric that nobody uses for a last reading, trusting nothing. False: it is damaged. */
bool fabric_recover_unused(void);

/* Makes the first `size` bytes accessible to this process and puts memory behind them. */
int fabric_back(uint32_t size);

/* Makes accessible what other processes have added to the heap. */
void fabric_follow_growth(void);

/* Maps `capacity` bytes of the file as `fabric`, none of them accessible yet. */
int fabric_map(int fd, uint32_t capacity);
int fabric_reveal(uint32_t size);
void fabric_unmap(void);

/* Called at each commit: moves one retired block to its free list, if there is one. */
bool fabric_recycle_one(void);

/* Takes the fabric's pages out of this process's resident set. They come back when touched. */
void fabric_shed_pages(void);

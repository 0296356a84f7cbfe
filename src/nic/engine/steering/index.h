/*
 * This process's index of a device's flows. It is built when the process first steers a frame
 * there, and follows the fabric's log from then on. All calls need the engine's lock.
 */
#pragma once

#include "nic/engine/classify/classifier.h"
#include "nic/engine/wire.h"
#include "nic/fabric/flow.h"

/* What one flow does. Of flows that share an entry, one alone has each counter and each QP. */
struct action {
	flow_count *cell;	     /* or NULL */
	const _Atomic uint8_t *gate; /* delivers while this is not 0; or NULL */
	struct peer owner;
	uint32_t number;
	uint32_t context_id;
	uint8_t self_loopback;
};

/* The copy of an entry. Its match follows its actions. */
struct indexed_entry {
	uint64_t changed;
	uint32_t tag;
	uint32_t action_count;
	bool drops;
	struct action actions[];
};

/* All that a hit needs as long as the gate is closed. Without a gate, the entry has to be read. */
struct shortcut {
	fabric_ref cell;
	fabric_ref gate;
};

struct indexed_chain {
	uint64_t levels; /* the set of those that have entries */
	uint64_t words;	 /* of the key, that any of them reads */
	struct classifier *tables[FLOW_LEVELS];
	uint32_t sizes[FLOW_LEVELS];
};

/* The classifiers give an entry's slot. */
struct flow_index {
	struct shortcut *shortcuts;
	struct indexed_entry **entries;
	uint32_t slots;
	uint32_t self_loopback_actions;
	uint64_t changes; /* of the device's, how many it has taken in */
	struct count_sheet *sheet;
	uint64_t owners[FABRIC_MAX_MEMBERS / 64]; /* the members that have had flows in it */
	struct indexed_chain chains[CHAIN_COUNT];
};

/* Gives the device's index, up to date and without the flows of the dead. Or NULL: no memory. */
struct flow_index *index_of(unsigned int device);

/* Frees every index. The sheets go when the process leaves the fabric. */
void indexes_free(void);
void indexes_forget(void);

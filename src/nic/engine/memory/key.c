#include "nic/engine/memory/key.h"

#include <errno.h>

#include "nic/engine/engine.h"
#include "nic/fabric/layout.h"

/* Key 0 stands for inline data, and 0x100 ends a scatter list. */
#define FIRST_INDEX 2

struct id_map memory_keys;

static void forget_in_child(void)
{
	memory_keys = (struct id_map){ 0 };
}

static void prepare_for_fork(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

/* The count's top byte becomes the key's lowest, so a reused index does not revive an old key. */
static int assign_value(struct memory_key *key)
{
	for (uint32_t tries = 0; tries <= ID_MAP_LAST_ID; tries++) {
		uint32_t count = ++fabric->last_key_index, index = count & ID_MAP_LAST_ID;

		if (index < FIRST_INDEX || id_map_find(&memory_keys, index))
			continue;
		key->value = index << KEY_INDEX_SHIFT | count >> (32 - KEY_INDEX_SHIFT);
		return id_map_insert(&memory_keys, index, key);
	}
	return ENOMEM;
}

int key_add(struct memory_key *key)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int error;

	pthread_once(&once, prepare_for_fork);
	engine_lock();
	error = assign_value(key);
	engine_unlock();
	return error;
}

void key_remove(struct memory_key *key)
{
	engine_lock();
	id_map_remove(&memory_keys, key->value >> KEY_INDEX_SHIFT);
	engine_unlock();
}

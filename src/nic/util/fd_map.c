#include "nic/util/fd_map.h"

#include <sys/mman.h>

#include "nic/util/sys.h"

#define LEAF_SIZE (FD_MAP_FANOUT * sizeof(fd_map_slot))

/* Not malloc(), because a signal handler may call dup(). */
static void add_leaf(_Atomic(fd_map_slot *) *place)
{
	fd_map_slot *none = NULL;
	void *leaf =
		sys_mmap(NULL, LEAF_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	if (leaf != MAP_FAILED && !atomic_compare_exchange_strong(place, &none, leaf))
		sys_munmap(leaf, LEAF_SIZE);
}

fd_map_slot *fd_map_reserve(struct fd_map *map, unsigned int fd)
{
	unsigned int end = map->end;

	if (fd / FD_MAP_FANOUT >= FD_MAP_FANOUT)
		return NULL;
	if (!map->leaves[fd / FD_MAP_FANOUT])
		add_leaf(&map->leaves[fd / FD_MAP_FANOUT]);
	while (end <= fd && !atomic_compare_exchange_weak(&map->end, &end, fd + 1))
		;
	return fd_map_slot_of(map, fd);
}

int fd_map_next(struct fd_map *map, unsigned int first, unsigned int last)
{
	for (unsigned int fd = first; fd <= last && fd < map->end; fd++) {
		if (fd_map_find(map, fd))
			return fd;
	}
	return -1;
}

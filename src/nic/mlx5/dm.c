/*
 * Device memory is a run of pages in the character device, followed by a page that says which are
 * in use. A forked child shares both with its parent.
 */
#include <errno.h>
#include <inttypes.h>

#include "nic/mlx5/memory.h"
#include "nic/mlx5/mlx5.h"
#include "nic/util/log.h"

struct range mlx5_dm_area(void)
{
	uint64_t start = mlx5_mapping_offset(MLX5_IB_MMAP_DEVICE_MEM, 0);

	return (struct range){ start, start + MLX5_DM_SIZE + getpagesize() };
}

static _Atomic uint64_t *pages_in_use(const struct dm *dm)
{
	return (_Atomic uint64_t *)(dm->object.context->dm_area + MLX5_DM_SIZE);
}

static size_t page_count(const struct dm *dm)
{
	return howmany(dm->length, getpagesize());
}

static uint64_t page_bits(const struct dm *dm)
{
	return UINT64_MAX >> (64 - page_count(dm)) << dm->page_index;
}

void *mlx5_dm_bytes(const struct dm *dm)
{
	return dm->object.context->dm_area + dm->page_index * getpagesize();
}

static bool claim_pages(const struct dm *dm)
{
	uint64_t used = *pages_in_use(dm);

	while (!(used & page_bits(dm))) {
		if (atomic_compare_exchange_weak(pages_in_use(dm), &used, used | page_bits(dm)))
			return true;
	}
	return false;
}

int mlx5_alloc_dm(struct dm *dm, uint32_t alignment_shift)
{
	size_t capacity = MLX5_DM_SIZE / getpagesize();

	if (!dm->length || dm->length > MLX5_DM_SIZE ||
	    alignment_shift > (uint32_t)__builtin_ctz(getpagesize()))
		return nic_refuse(EINVAL, "no device memory has %" PRIu64 " bytes aligned to 2^%u",
				  dm->length, alignment_shift);
	for (dm->page_index = 0; dm->page_index + page_count(dm) <= capacity; dm->page_index++) {
		if (claim_pages(dm)) {
			memset(mlx5_dm_bytes(dm), 0, dm->length);
			return 0;
		}
	}
	return nic_refuse(ENOMEM, "device memory has no room for %" PRIu64 " bytes", dm->length);
}

void mlx5_free_dm(struct dm *dm)
{
	*pages_in_use(dm) &= ~page_bits(dm);
}

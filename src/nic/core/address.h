/* Addresses on the fabric, and the address handles that hold one. */
#pragma once

#include "nic/core/driver.h"

/* EINVAL beyond the table, ENODATA for an empty entry. */
int gid_check_index(uint64_t index);

enum ib_uverbs_gid_type gid_type_at(unsigned int index);
bool gid_is_multicast(const union ibv_gid *gid);

/* Finds the MAC address of the other end, and sets the hop limit as a route would. */
int address_resolve(const struct fabric_device *device, struct ibv_ah_attr *attr,
		    uint8_t mac[ETH_ALEN]);

int ah_create(struct pd *pd, struct ibv_ah_attr *attr, const struct udata *udata,
	      struct ah **result);

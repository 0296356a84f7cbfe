/* The ioctl that carries every command: checks it against its method's table, and runs it. */
#pragma once

#include "nic/abi/uverbs/call.h"

int envelope_open(struct context *context, struct ib_uverbs_ioctl_hdr *header);

/* What a pair of attributes brought, and has room for. EFAULT for a NULL pointer. */
int envelope_udata(struct call *call, uint16_t in, uint16_t out, struct udata *udata);

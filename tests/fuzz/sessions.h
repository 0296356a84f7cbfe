/* Short uses of libibverbs that between them send every command. They are the ioctl seeds. */
#pragma once

#include "support/endpoint.h"

/* The endpoint has a domain, a CQ and a buffer. */
typedef void session_fn(struct endpoint *endpoint);

/* Ends with NULL. */
extern session_fn *const sessions[];

/* From opening the device to closing it. */
void session_run(session_fn *session, void *buffer);

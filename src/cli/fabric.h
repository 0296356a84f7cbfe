/* Which devices a command sees. Functions report their failure and return an exit status. */
#pragma once

/* Joins the fabric that --fabric or $RTALLY_FABRIC names. With neither, the real devices stay. */
int join_named_fabric(void);

/* Says that there is no device, and how to get one. */
int fail_no_device(void);

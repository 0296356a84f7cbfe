/* Finding, making and mapping the fabric of this process. */
#pragma once

#include <stdbool.h>

#include "nic/fabric/profile.h"
#include "nic/node.h"

#define FABRIC_VARIABLE "RTALLY_FABRIC"

struct fabric_settings {
	const char *folder;
	unsigned int devices;		  /* 0: not specified */
	enum fabric_profile profile;	  /* PROFILE_COUNT: not specified */
	const struct node_settings *node; /* NULL: not specified */
	bool reset_unused;		  /* an unused fabric takes defaults for the unspecified */
	void (*on_stall)(const char *message); /* see folder_lock() */
};

/* The folder that the environment names, or NULL. Without one the NIC stays out of the way. */
const char *fabric_named(void);

/* Attaches that fabric as it is, unless one is attached already. Cheap when one is. */
int fabric_attach_named(void);

/* On failure, fabric_error() gives the cause and the way out. */
int fabric_attach(const struct fabric_settings *settings);
const char *fabric_error(void);

/* Whether any process is attached to the fabric in that folder. This one must not be. */
bool fabric_is_busy(const char *path);

/* False if the attached fabric's file has been removed or replaced in its folder. */
bool fabric_is_in_place(void);

/* The process must not have joined. */
void fabric_detach(void);

/* The attached fabric's folder, as an absolute path without symbolic links. */
const char *fabric_folder(void);

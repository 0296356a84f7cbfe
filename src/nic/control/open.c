/* The control header: opening and closing a fabric. */
#include "nic/control/open.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "nic/control.h"
#include "nic/control/monitor.h"
#include "nic/control/node.h"
#include "nic/engine/progress.h"
#include "nic/fabric/attach.h"
#include "nic/fabric/folder.h"
#include "nic/fabric/layout.h"
#include "nic/fabric/lineage.h"
#include "nic/fabric/lock.h"
#include "nic/util/clock.h"

_Static_assert(NIC_MAX_DEVICES == FABRIC_MAX_DEVICES, "the control header states the limit");

const char *nic_error(void)
{
	return fabric_error();
}

int control_join(void)
{
	int error = this_process ? 0 : engine_join(&process_engine);

	if (error == EUSERS)
		return fabric_fail(error, "the fabric %s has its limit of %u processes",
				   fabric_folder(), FABRIC_MAX_PROCESSES);
	if (error)
		fabric_fail(error, "cannot join the fabric %s: %s", fabric_folder(),
			    strerror(error));
	return error;
}

static int name_in_environment(void)
{
	const char *named = fabric_named();
	char inherited[PATH_MAX];
	bool has_moved =
		!named || !realpath(named, inherited) || strcmp(inherited, fabric_folder()) != 0;

	if ((has_moved && lineage_drop()) || setenv(FABRIC_VARIABLE, fabric_folder(), 1))
		return fabric_fail(ENOMEM, "out of memory");
	return 0;
}

static int attach(const struct fabric_settings *settings, bool joins)
{
	int error = fabric_attach(settings);

	if (error)
		return error;
	error = name_in_environment();
	if (!error && settings->node)
		error = node_prepare();
	if (!error && settings->on_stall)
		monitor_start(settings->on_stall);
	if (!error && joins)
		error = control_join();
	if (error) {
		monitor_stop();
		fabric_detach();
	}
	return error;
}

int nic_open(const struct nic_settings *chosen)
{
	struct fabric_settings settings = {
		.folder = chosen->folder ? chosen->folder : fabric_named(),
		.devices = chosen->devices,
		.profile = PROFILE_COUNT,
		.node = chosen->node,
		.reset_unused = chosen->reset_unused,
		.on_stall = chosen->on_stall,
	};
	int error = chosen->node ? node_check_addresses(chosen->node) : 0;
	char own_folder[PATH_MAX];

	if (error)
		return error;
	if (chosen->devices > FABRIC_MAX_DEVICES)
		return fabric_fail(EINVAL, "a fabric has at most %u devices", FABRIC_MAX_DEVICES);
	if (chosen->profile && !profile_by_name(chosen->profile, &settings.profile))
		return fabric_fail(
			EINVAL, "unknown profile '%s'; the profiles are %s, %s, %s and %s",
			chosen->profile, profile_name(PROFILE_CURRENT),
			profile_name(PROFILE_ODP_2019), profile_name(PROFILE_NO_COUNTERS),
			profile_name(PROFILE_NO_DEVX));
	if (!settings.folder) {
		folder_default_path(own_folder);
		if (chosen->node)
			node_extend_folder(chosen->node, own_folder);
		settings.folder = own_folder;
	}
	return attach(&settings, !chosen->owns_nothing);
}

/* If a stopped process holds the lock, leave without it: other processes clean up later. */
static void leave(void)
{
	engine_lock(&process_engine);
	if (fabric_try_lock()) {
		engine_close(&process_engine, false);
		process_leave();
		fabric_unlock();
	} else {
		engine_close(&process_engine, true);
		process_abandon();
	}
	engine_unlock(&process_engine);
}

void nic_close(void)
{
	nic_unlink_private();
	monitor_stop();
	if (!fabric)
		return;
	process_reap_dead();
	if (this_process)
		leave();
	fabric_detach();
}

/* Waits for a holder that is only slow. */
bool nic_is_stalled(void)
{
	const struct timespec nap = ns_to_timespec(20 * MILLISECOND);
	char message[STALL_TEXT_SIZE];
	struct lock_watch watch = { 0 };

	if (!fabric)
		return false;
	while (!fabric_try_lock()) {
		if (fabric_lock_is_stalled(&watch, message))
			return fabric_fail(EBUSY, "%s", message);
		nanosleep(&nap, NULL);
	}
	fabric_unlock();
	return false;
}

int nic_find_device(const char *name, unsigned int *index)
{
	const struct fabric_device *device = name ? device_by_name(name) : device_by_index(0);

	if (!device)
		return fabric_fail(ENODEV,
				   "the fabric %s has no device %s; `rtally devices` lists them",
				   fabric_folder(), name ? name : fabric->devices[0].name);
	*index = device->index;
	return 0;
}

const char *nic_device_name(unsigned int device)
{
	return fabric->devices[device].name;
}

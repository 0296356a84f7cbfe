/* The control header: opening and closing a fabric. */
#include "nic/control.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "nic/engine/steering/raw.h"
#include "nic/fabric/attach.h"
#include "nic/fabric/folder.h"
#include "nic/fabric/layout.h"
#include "nic/fabric/run.h"

#define SHARED_MEMORY_FOLDER "/dev/shm"

_Static_assert(NIC_MAX_DEVICES == FABRIC_MAX_DEVICES, "the control header states the limit");

static char private_folder[PATH_MAX];

const char *nic_error(void)
{
	return fabric_error();
}

static const char *parent_folder(void)
{
	const char *temporary = secure_getenv("TMPDIR");

	if (access(SHARED_MEMORY_FOLDER, W_OK) == 0)
		return SHARED_MEMORY_FOLDER;
	return temporary && *temporary ? temporary : "/tmp";
}

static int attach_and_join(const struct fabric_settings *settings)
{
	const char *named = fabric_named();
	int error = fabric_attach(settings);
	char inherited[PATH_MAX];

	if (error)
		return error;
	/* A run's number means nothing in another fabric. */
	if (!named || !realpath(named, inherited) || strcmp(inherited, fabric_folder()) != 0)
		setenv(RUN_VARIABLE, "0", 1);

	error = setenv(FABRIC_VARIABLE, fabric_folder(), 1) ? errno : member_join();
	if (!error)
		return 0;
	fabric_detach();
	if (error == EUSERS)
		return fabric_fail(error, "the fabric %s has its limit of %u processes",
				   fabric_folder(), FABRIC_MAX_MEMBERS);
	return fabric_fail(error, "cannot join the fabric %s: %s", fabric_folder(),
			   strerror(error));
}

int nic_open(const struct nic_settings *chosen)
{
	struct fabric_settings settings = {
		.folder = chosen->folder ? chosen->folder : fabric_named(),
		.devices = chosen->devices,
		.profile = PROFILE_COUNT,
		.reset_unused = chosen->reset_unused,
	};
	char own_folder[PATH_MAX];

	if (chosen->devices > FABRIC_MAX_DEVICES)
		return fabric_fail(EINVAL, "a fabric has at most %u devices", FABRIC_MAX_DEVICES);
	if (chosen->profile && !profile_by_name(chosen->profile, &settings.profile))
		return fabric_fail(EINVAL, "unknown profile '%s'; the profiles are %s, %s and %s",
				   chosen->profile, profile_name(PROFILE_CURRENT),
				   profile_name(PROFILE_ODP_2019),
				   profile_name(PROFILE_NO_COUNTERS));
	if (!settings.folder) {
		snprintf(own_folder, sizeof(own_folder), "%s/rtally-%u", parent_folder(),
			 geteuid());
		settings.folder = own_folder;
	}
	return attach_and_join(&settings);
}

int nic_open_private(void)
{
	const struct nic_settings settings = { .folder = private_folder };
	int error;

	snprintf(private_folder, sizeof(private_folder), "%s/rtally-private-XXXXXX",
		 parent_folder());
	if (!mkdtemp(private_folder)) {
		private_folder[0] = '\0';
		return fabric_fail(errno, "cannot make a fabric in %s: %m", parent_folder());
	}
	error = nic_open(&settings);
	if (error)
		nic_unlink_private();
	return error;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	remove(path);
	return 0;
}

void nic_unlink_private(void)
{
	/* One folder open at a time: the caller may have failed for lack of descriptors. */
	if (private_folder[0])
		nftw(private_folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
	private_folder[0] = '\0';
}

void nic_close(void)
{
	nic_unlink_private();
	if (!member_self)
		return;
	engine_lock();
	raw_shut_down();
	wires_close_all();
	member_leave();
	engine_unlock();
	fabric_detach();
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

/*
 * A fabric's state is one sparse file in its folder. Every process that maps the file holds a
 * shared flock on it, which lasts as long as the mapping; so a fabric is unused exactly when an
 * exclusive one can be had. An unused fabric is made afresh, keeping only its devices' history.
 */
#include "nic/fabric/attach.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "nic/fabric/folder.h"
#include "nic/fabric/layout.h"
#include "nic/fabric/soundness.h"
#include "nic/util/sys.h"

#define STATE_FILE "rtally.state"
#define NEW_STATE_FILE STATE_FILE ".new"
#define LARGEST_CAPACITY (UINT32_C(1) << 31)
#define HEADER_SIZE align_up(sizeof(struct fabric), SIZE_UNIT)

/* What an unused fabric passes on to the one that replaces it. */
struct inheritance {
	unsigned int devices;
	enum fabric_profile profile;
	struct stats history[FABRIC_MAX_DEVICES];
};

static pthread_mutex_t attach_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool attached;
static char folder[PATH_MAX];
static struct stat state_file;
static const char *named_at_start;

static void forget_in_child(void)
{
	pthread_mutex_init(&attach_lock, NULL);
	attached = false;
	fabric = NULL;
	member_self = NULL;
}

/* A program may clear its environment before it touches a device. */
__attribute__((constructor)) static void start_up(void)
{
	const char *name = secure_getenv(FABRIC_VARIABLE);
	static char copy[PATH_MAX];

	if (name && strlen(name) < sizeof(copy))
		named_at_start = memcpy(copy, name, strlen(name) + 1);
	pthread_atfork(NULL, NULL, forget_in_child);
}

const char *fabric_named(void)
{
	const char *name = secure_getenv(FABRIC_VARIABLE);

	if (!name)
		name = named_at_start;
	return name && *name ? name : NULL;
}

const char *fabric_folder(void)
{
	return folder;
}

static void read_boot_id(char id[static sizeof(fabric->boot_id)])
{
	int fd = sys_open("/proc/sys/kernel/random/boot_id", O_RDONLY, 0);

	memset(id, 0, sizeof(fabric->boot_id));
	if (fd >= 0) {
		sys_read(fd, id, sizeof(fabric->boot_id) - 1);
		sys_close(fd);
	}
}

/* Leaves most of a limited address space to the program. */
static uint32_t choose_capacity(void)
{
	uint64_t capacity = LARGEST_CAPACITY;
	struct rlimit limit;

	if (getrlimit(RLIMIT_AS, &limit) == 0)
		capacity = MIN(capacity, limit.rlim_cur / 4);
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0)
		capacity = MIN(capacity, limit.rlim_cur);
	return align_down(capacity, SIZE_UNIT);
}

/* Rings take half the room at most. The rest is for objects, and for other files. */
static uint32_t choose_link_budget(int folder_fd, uint64_t room)
{
	struct statfs status;

	if (fstatfs(folder_fd, &status) == 0 && status.f_blocks)
		room = MIN(room, (uint64_t)status.f_blocks * status.f_bsize);
	return room / 2;
}

static void format(uint32_t capacity, const struct inheritance *inheritance)
{
	fabric->label =
		(struct fabric_label){ FABRIC_MAGIC, FABRIC_LAYOUT_VERSION, sizeof(*fabric) };
	read_boot_id(fabric->boot_id);
	fabric->profile = inheritance->profile;
	fabric->device_count = inheritance->devices;
	fabric_mutex_init(&fabric->lock);
	fabric->heap.capacity = capacity;
	fabric->heap.backed = HEADER_SIZE;
	fabric->heap.top = sizeof(*fabric);
	for (unsigned int i = 0; i < inheritance->devices; i++) {
		device_init(&fabric->devices[i], i);
		fabric->devices[i].history = inheritance->history[i];
	}
}

/* The file gets its name only when it is complete, so a kill leaves no half-made fabric. */
static int create(int folder_fd, const struct inheritance *inheritance)
{
	int fd = sys_openat(folder_fd, NEW_STATE_FILE, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW,
			    0600);
	uint32_t capacity = choose_capacity();
	int error;

	if (fd < 0)
		return fabric_fail(errno, "cannot make the fabric %s: %m", folder);
	if (capacity < HEADER_SIZE)
		error = EFBIG;
	else
		error = ftruncate(fd, capacity) || flock(fd, LOCK_SH) ? errno
								      : fabric_map(fd, capacity);
	sys_close(fd);
	if (!error)
		error = fabric_back(HEADER_SIZE);
	if (!error) {
		format(capacity, inheritance);
		fabric->links.budget = choose_link_budget(folder_fd, capacity);
		if (renameat(folder_fd, NEW_STATE_FILE, folder_fd, STATE_FILE) == 0)
			return 0;
		error = errno;
	}
	unlinkat(folder_fd, NEW_STATE_FILE, 0);
	return fabric_fail(error, "cannot make the fabric %s: %s; free some room, or name another",
			   folder, strerror(error));
}

/* The old file goes first only if it must, since a kill would then lose its history. */
static int replace(int folder_fd, const struct inheritance *inheritance)
{
	int error = create(folder_fd, inheritance);

	if (error != ENOSPC || unlinkat(folder_fd, STATE_FILE, 0))
		return error;
	if (fabric)
		fabric_unmap();
	return create(folder_fd, inheritance);
}

static int damaged(void)
{
	return fabric_fail(EUCLEAN,
			   "the fabric %s is damaged; stop the programs that use it and remove it",
			   folder);
}

/* An unused fabric will not grow, and its maker may have had more address space than we do. */
static uint32_t size_in_use(int fd, uint32_t file_size)
{
	uint32_t backed = 0;

	syscall(SYS_pread64, fd, &backed, sizeof(backed), offsetof(struct fabric, heap.backed));
	return MIN(MAX(backed, HEADER_SIZE), file_size);
}

static int map_existing(int fd, bool busy)
{
	struct fabric_label label;
	struct stat status;
	uint32_t size;
	int error;

	if (fstat(fd, &status) || sys_read(fd, &label, sizeof(label)) != sizeof(label) ||
	    memcmp(label.magic, FABRIC_MAGIC, sizeof(label.magic)) != 0)
		return damaged();
	if (label.version != FABRIC_LAYOUT_VERSION)
		return fabric_fail(EPROTO,
				   "the fabric %s has layout version %u, and this rtally has %u; "
				   "stop the programs that use it and remove it, or name another",
				   folder, label.version, FABRIC_LAYOUT_VERSION);
	if ((uint64_t)status.st_size < HEADER_SIZE || status.st_size > LARGEST_CAPACITY)
		return damaged();

	size = busy ? status.st_size : size_in_use(fd, status.st_size);
	error = fabric_map(fd, size);
	if (!error)
		error = fabric_reveal(HEADER_SIZE);
	if (error)
		return fabric_fail(error,
				   "cannot map the %u MiB of address space of the fabric %s: %s; "
				   "raise ulimit -v, or name another",
				   size >> 20, folder, strerror(error));
	return fabric_header_is_sound(status.st_size) ? 0 : damaged();
}

static int join_busy(int fd, const struct fabric_settings *settings)
{
	if (settings->devices && settings->devices != fabric->device_count)
		return fabric_fail(EBUSY,
				   "the fabric %s is in use with --devices %u; "
				   "leave the option out, or name another with --fabric",
				   folder, fabric->device_count);
	if (settings->profile != PROFILE_COUNT && settings->profile != fabric->profile)
		return fabric_fail(EBUSY,
				   "the fabric %s is in use with --profile %s; "
				   "leave the option out, or name another with --fabric",
				   folder, profile_name(fabric->profile));
	if (flock(fd, LOCK_SH | LOCK_NB))
		return fabric_fail(errno, "cannot lock the fabric %s: %m", folder);
	return 0;
}

static int collect_inheritance(struct inheritance *inheritance, bool keep_settings)
{
	char boot_id[sizeof(fabric->boot_id)];

	if (keep_settings) {
		inheritance->devices = fabric->device_count;
		inheritance->profile = fabric->profile;
	}
	/* When a machine goes down, only some of the pages reach its disk. */
	read_boot_id(boot_id);
	if (memcmp(boot_id, fabric->boot_id, sizeof(boot_id)) != 0)
		return 0;
	if (!fabric_recover_unused() || !fabric_header_is_sound(fabric->heap.capacity) ||
	    !fabric_members_are_sound())
		return damaged();
	for (unsigned int i = 0; i < fabric->device_count; i++)
		stats_of_device(i, &inheritance->history[i]);
	return 0;
}

static int attach_in(int folder_fd, const struct fabric_settings *settings)
{
	struct inheritance inheritance = { .devices = 1, .profile = PROFILE_CURRENT };
	int fd = sys_openat(folder_fd, STATE_FILE, O_RDWR | O_NOFOLLOW, 0);

	if (fd < 0 && (errno == ELOOP || errno == EISDIR))
		return damaged();
	if (fd < 0 && errno != ENOENT)
		return fabric_fail(errno, "cannot open %s/" STATE_FILE ": %m", folder);
	if (fd >= 0) {
		bool busy = flock(fd, LOCK_EX | LOCK_NB) != 0;
		int error = map_existing(fd, busy);

		if (!error && busy)
			error = join_busy(fd, settings);
		else if (!error)
			error = collect_inheritance(&inheritance, !settings->reset_unused);
		sys_close(fd);
		if (error || busy)
			return error;
		fabric_unmap();
	}
	if (settings->devices)
		inheritance.devices = settings->devices;
	if (settings->profile != PROFILE_COUNT)
		inheritance.profile = settings->profile;
	return replace(folder_fd, &inheritance);
}

static int attach_once(const struct fabric_settings *settings)
{
	int folder_fd, error;

	if (attached)
		return 0;
	error = folder_open(settings->folder, &folder_fd, folder);
	if (error)
		return error;
	error = attach_in(folder_fd, settings);
	if (!error)
		fstatat(folder_fd, STATE_FILE, &state_file, 0);
	if (error && fabric)
		fabric_unmap();
	/* Closing alone would leave the lock with a child that another thread has just forked. */
	flock(folder_fd, LOCK_UN);
	sys_close(folder_fd);
	attached = !error;
	return error;
}

int fabric_attach(const struct fabric_settings *settings)
{
	int saved_errno = errno;
	int error;

	pthread_mutex_lock(&attach_lock);
	error = attach_once(settings);
	pthread_mutex_unlock(&attach_lock);
	errno = saved_errno;
	return error;
}

int fabric_attach_named(void)
{
	struct fabric_settings settings = { .profile = PROFILE_COUNT };

	if (attached)
		return 0;
	settings.folder = fabric_named();
	return settings.folder ? fabric_attach(&settings) : ENODEV;
}

bool fabric_is_in_place(void)
{
	char path[sizeof(folder) + sizeof(STATE_FILE)];
	struct stat status;

	snprintf(path, sizeof(path), "%s/" STATE_FILE, folder);
	return stat(path, &status) == 0 && status.st_dev == state_file.st_dev &&
	       status.st_ino == state_file.st_ino;
}

void fabric_detach(void)
{
	attached = false;
	fabric_unmap();
}

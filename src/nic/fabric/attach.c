/*
 * A fabric's state is one sparse file in its folder. Every process that maps the file holds a
 * shared flock on it, which lasts as long as the mapping; so a fabric is unused exactly when an
 * exclusive flock succeeds. An unused fabric is recreated, keeping only its devices' counters. Only
 * that needs the folder's lock: joining a busy fabric waits for nobody.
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

#include "nic/fabric/attachment.h"
#include "nic/fabric/capture.h"
#include "nic/fabric/folder.h"
#include "nic/fabric/layout.h"
#include "nic/fabric/lock.h"
#include "nic/fabric/mapping.h"
#include "nic/fabric/soundness.h"
#include "nic/util/sys.h"

#define STATE_FILE "rtally.state"
#define NEW_STATE_FILE STATE_FILE ".new"

/* What an unused fabric passes on to the one that replaces it. */
struct inheritance {
	unsigned int devices;
	enum fabric_profile profile;
	struct node_settings node;
	struct {
		uint32_t mtu, subnet_length;
	} interfaces[FABRIC_MAX_DEVICES]; /* of a node; 0 if not known */
	struct stats history[FABRIC_MAX_DEVICES];
};

static pthread_mutex_t attach_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool attached;
static char folder[PATH_MAX];
static const char *named_at_start;

static void forget_in_child(void)
{
	pthread_mutex_init(&attach_lock, NULL);
	attached = false;
	fabric_shared = NULL;
	this_process = NULL;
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
	uint64_t capacity = FABRIC_LARGEST_CAPACITY;
	struct rlimit limit;

	if (getrlimit(RLIMIT_AS, &limit) == 0)
		capacity = MIN(capacity, limit.rlim_cur / 4);
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0)
		capacity = MIN(capacity, limit.rlim_cur);
	return align_down(capacity, EXTENT_SIZE);
}

/* Rings take half the room at most. The rest is for objects, and for other files. */
static uint32_t choose_ring_budget(int folder_fd, uint64_t room)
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
	fabric->node = inheritance->node;
	fabric->heap.capacity = capacity;
	fabric->heap.size = FABRIC_HEADER_SIZE;
	fabric->heap.first_free = FABRIC_HEADER_SIZE / EXTENT_SIZE;
	for (unsigned int i = 0; i < inheritance->devices; i++) {
		device_init(&fabric->devices[i], i, &fabric->node);
		fabric->devices[i].history = inheritance->history[i];
		if (inheritance->interfaces[i].mtu) {
			fabric->devices[i].mtu = inheritance->interfaces[i].mtu;
			fabric->devices[i].subnet_length =
				MIN(inheritance->interfaces[i].subnet_length, 128);
		}
	}
}

static void unmap(void)
{
	if (fabric)
		mapping_close();
	attachment_end();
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
	if (capacity < FABRIC_HEADER_SIZE)
		error = EFBIG;
	else
		error = ftruncate(fd, capacity) || flock(fd, LOCK_SH) ? errno
								      : mapping_open(fd, capacity);
	if (!error)
		error = mapping_back(0, FABRIC_HEADER_SIZE);
	if (error)
		sys_close(fd);
	else
		error = attachment_start(fd, folder_fd, NEW_STATE_FILE);
	if (!error) {
		format(capacity, inheritance);
		fabric->rings.budget = choose_ring_budget(folder_fd, capacity);
		if (renameat(folder_fd, NEW_STATE_FILE, folder_fd, STATE_FILE) == 0)
			return 0;
		error = errno;
	}
	unlinkat(folder_fd, NEW_STATE_FILE, 0);
	unmap();
	return fabric_fail(error, "cannot make the fabric %s: %s; free some room, or name another",
			   folder, strerror(error));
}

/*
 * `old` is the unused file, or -1. Its lock keeps other processes out until the new file is in
 * place. It is unlinked first only when space is short, since a kill would then lose its counters.
 */
static int replace(int folder_fd, int old, const struct inheritance *inheritance)
{
	int error = create(folder_fd, inheritance);
	bool tries_again = error == ENOSPC && unlinkat(folder_fd, STATE_FILE, 0) == 0;

	if (old >= 0)
		sys_close(old);
	return tries_again ? create(folder_fd, inheritance) : error;
}

static int damaged(void)
{
	return fabric_fail(EUCLEAN,
			   "the fabric %s is damaged; stop the programs that use it and remove it",
			   folder);
}

/*
 * How much of an unused fabric to map. It will not grow, and its creator may have had more address
 * space than we do.
 */
static uint32_t size_in_use(int fd, uint32_t file_size)
{
	uint32_t backed = 0;

	syscall(SYS_pread64, fd, &backed, sizeof(backed), offsetof(struct fabric_state, heap.size));
	return MIN(MAX(backed, FABRIC_HEADER_SIZE), file_size);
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
	if ((uint64_t)status.st_size < FABRIC_HEADER_SIZE ||
	    status.st_size > FABRIC_LARGEST_CAPACITY)
		return damaged();

	size = busy ? status.st_size : size_in_use(fd, status.st_size);
	error = mapping_open(fd, size);
	if (!error)
		error = mapping_reveal(FABRIC_HEADER_SIZE);
	if (error)
		return fabric_fail(error,
				   "cannot map the %u MiB of address space of the fabric %s: %s; "
				   "raise ulimit -v, or name another",
				   size >> 20, folder, strerror(error));
	return fabric_header_is_sound(status.st_size) ? 0 : damaged();
}

static int check_node(const struct node_settings *wanted)
{
	const struct node_settings *node = &fabric->node;

	if (!node->address_count)
		return fabric_fail(EBUSY,
				   "the fabric %s is in use without --address; name another with "
				   "--fabric",
				   folder);
	if (memcmp(wanted->addresses, node->addresses, sizeof(node->addresses)) != 0)
		return fabric_fail(
			EBUSY,
			"the fabric %s is in use with another --address, starting with %s; "
			"each node needs a fabric of its own, so name another with --fabric",
			folder, gid_as_address(node->addresses).text);
	if (memcmp(wanted, node, sizeof(*node)) != 0)
		return fabric_fail(EBUSY,
				   "the fabric %s is in use with other --peers, --udp-port or "
				   "--no-udp-offload; give all runs of a node the same",
				   folder);
	return 0;
}

static int check_settings(const struct fabric_settings *settings)
{
	int error = settings->node ? check_node(settings->node) : 0;

	if (error)
		return error;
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
	return 0;
}

/* Takes over `fd`, which has a shared flock. */
static int join_busy(int folder_fd, int fd, const struct fabric_settings *settings)
{
	int error = map_existing(fd, true);

	if (!error)
		error = check_settings(settings);
	if (error) {
		sys_close(fd);
		return error;
	}
	error = attachment_start(fd, folder_fd, STATE_FILE);
	return error ? fabric_fail(error, "cannot join the fabric %s: %s", folder, strerror(error))
		     : 0;
}

static int collect_inheritance(struct inheritance *inheritance, bool keep_settings)
{
	char boot_id[sizeof(fabric->boot_id)];

	if (keep_settings) {
		inheritance->devices = fabric->device_count;
		inheritance->profile = fabric->profile;
		inheritance->node = fabric->node;
		for (unsigned int i = 0; i < fabric->node.address_count; i++) {
			inheritance->interfaces[i].mtu = fabric->devices[i].mtu;
			inheritance->interfaces[i].subnet_length = fabric->devices[i].subnet_length;
		}
	}
	/* After a reboot the file cannot be trusted: only some of its pages reached the disk. */
	read_boot_id(boot_id);
	if (memcmp(boot_id, fabric->boot_id, sizeof(boot_id)) != 0)
		return 0;
	if (!fabric_recover_unused() || !fabric_header_is_sound(fabric->heap.capacity) ||
	    !fabric_processes_are_sound())
		return damaged();
	for (unsigned int i = 0; i < fabric->device_count; i++)
		stats_of_device(i, &inheritance->history[i]);
	return 0;
}

static int open_state(int folder_fd)
{
	return sys_openat(folder_fd, STATE_FILE, O_RDWR | O_NOFOLLOW, 0);
}

/* Needs the folder's lock. */
static int join_or_replace(int folder_fd, const struct fabric_settings *settings)
{
	struct inheritance inheritance = { .devices = 1, .profile = PROFILE_CURRENT };
	int fd = open_state(folder_fd), error;

	if (fd < 0 && (errno == ELOOP || errno == EISDIR))
		return damaged();
	if (fd < 0 && errno != ENOENT)
		return fabric_fail(errno, "cannot open %s/" STATE_FILE ": %m", folder);
	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB)) {
		if (flock(fd, LOCK_SH | LOCK_NB) == 0)
			return join_busy(folder_fd, fd, settings);
		error = fabric_fail(errno, "cannot lock the fabric %s: %m", folder);
		sys_close(fd);
		return error;
	}
	if (fd >= 0) {
		error = map_existing(fd, false);
		if (!error)
			error = collect_inheritance(&inheritance, !settings->reset_unused);
		unmap();
		if (error) {
			sys_close(fd);
			return error;
		}
		capture_sockets_unlink_all(folder_fd);
	}
	if (settings->devices)
		inheritance.devices = settings->devices;
	if (settings->profile != PROFILE_COUNT)
		inheritance.profile = settings->profile;
	if (settings->node)
		inheritance.node = *settings->node;
	return replace(folder_fd, fd, &inheritance);
}

/* The file with a shared flock, if the fabric is busy; or -1. */
static int open_busy(int folder_fd)
{
	int fd = open_state(folder_fd);
	struct stat status;

	if (fd < 0)
		return -1;
	/* Between any two of these calls, its last user may leave and another replace the file. */
	if (attachments_exist(fd) && flock(fd, LOCK_SH | LOCK_NB) == 0 && fstat(fd, &status) == 0 &&
	    status.st_nlink)
		return fd;
	sys_close(fd);
	return -1;
}

bool fabric_is_busy(const char *path)
{
	int folder_fd = sys_open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
	int fd = folder_fd < 0 ? -1 : open_busy(folder_fd);

	if (folder_fd >= 0)
		sys_close(folder_fd);
	if (fd >= 0)
		sys_close(fd);
	return fd >= 0;
}

static int attach_in(int folder_fd, const struct fabric_settings *settings)
{
	int fd = open_busy(folder_fd), error;

	if (fd >= 0)
		return join_busy(folder_fd, fd, settings);
	error = folder_lock(folder_fd, folder, settings->on_stall);
	if (!error)
		error = join_or_replace(folder_fd, settings);
	/* Closing alone would leave the lock with a child that another thread has just forked. */
	flock(folder_fd, LOCK_UN);
	return error;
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
	if (error)
		unmap();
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

	snprintf(path, sizeof(path), "%s/" STATE_FILE, folder);
	return attachment_is_at(path);
}

void fabric_detach(void)
{
	attached = false;
	unmap();
}

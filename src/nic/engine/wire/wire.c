#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "nic/engine/roce/gsi.h"
#include "nic/engine/wire/udp.h"
#include "nic/fabric/folder.h"
#include "nic/util/sys.h"

#define REPORT_INTERVAL (100 * MILLISECOND)

static int open_listeners(struct wire *wire)
{
	int error = 0;

	fabric_lock();
	process_reap_dead();
	for (unsigned int device = 0; !error && device < wire->port_count; device++) {
		error = socket_open_listener(&wire->ports[device], device);
		if (!error)
			steering_update(wire, device);
		fabric_commit();
	}
	fabric_unlock();
	window_set_limit(wire, wire->ports[0].receive_buffer);
	return error;
}

static int open_sockets(struct wire *wire)
{
	int error = 0;

	for (unsigned int device = 0; device < wire->port_count; device++)
		wire->ports[device].sender.fd = wire->ports[device].listener.fd = -1;
	for (unsigned int device = 0; !error && device < wire->port_count; device++)
		error = socket_open_sender(&wire->ports[device], device);
	return error || !wire->listens ? error : open_listeners(wire);
}

int wire_open(struct engine *engine, bool listens)
{
	struct wire *wire;
	int error;

	if (!fabric_is_node())
		return 0;
	/* Most of it is room for the largest datagrams, which may never be touched. */
	wire = sys_mmap(NULL, sizeof(*wire), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			-1);
	if (wire == MAP_FAILED)
		return fabric_fail(ENOMEM, "out of memory");
	wire->link = (struct link){
		.engine = engine,
		.lossy = true,
		.max_run = WIRE_MAX_RUN,
	};
	wire->listens = listens;
	wire->port_count = fabric->device_count;
	send_init(wire);
	batch_init(wire);
	delay_init(wire);
	window_init(wire);
	receive_init(wire);
	engine->wire = wire;
	links_set_gateway(engine, &wire->link);
	error = open_sockets(wire);
	if (error)
		wire_close(engine);
	else
		wire_keep_house(engine);
	return error;
}

void wire_finish(struct engine *engine)
{
	struct wire *wire = engine->wire;

	delay_release_all(wire);
	batch_flush(wire);
	for (unsigned int device = 0; wire->listens && device < wire->port_count; device++)
		receive_count_overflows(wire, device);
}

bool wire_holds_responses(const struct engine *engine)
{
	return engine->wire->delay_timer.running;
}

void wire_close(struct engine *engine)
{
	struct wire *wire = engine->wire;

	if (!wire)
		return;
	wire_finish(engine);
	timer_cancel(&wire->window.timer);
	list_append_all(&engine->scheduled, &wire->window.waiters);
	for (unsigned int device = 0; device < wire->port_count; device++) {
		private_fd_close(&wire->ports[device].sender);
		socket_close_listener(&wire->ports[device]);
	}
	links_set_gateway(engine, NULL);
	engine->wire = NULL;
	sys_munmap(wire, sizeof(*wire));
}

bool wire_poll(struct engine *engine)
{
	struct wire *wire = engine->wire;
	int saved_errno = errno;
	bool worked = false;

	for (unsigned int device = 0; wire->listens && device < wire->port_count; device++)
		worked |= receive_from_socket(wire, device);
	errno = saved_errno;
	if (unlikely(wire_holds_responses(engine)))
		delay_review(wire);
	if (worked && !list_is_empty(&wire->window.waiters))
		window_serve_waiters(wire);
	return worked;
}

void wire_keep_house(struct engine *engine)
{
	struct wire *wire = engine->wire;

	process_reap_dead();
	gsi_send_orphans(engine);
	for (unsigned int device = 0; wire->listens && device < wire->port_count; device++)
		steering_keep_house(wire, device);
}

bool wire_saw_one_sided(struct engine *engine)
{
	bool saw = engine->wire->saw_one_sided;

	engine->wire->saw_one_sided = false;
	return saw;
}

bool wire_may_report(struct wire *wire, enum finding_kind kind)
{
	uint64_t now = wire->link.engine->clock();

	if (now < wire->next_reports[kind])
		return false;
	wire->next_reports[kind] = now + REPORT_INTERVAL;
	return true;
}

/* The wait has a limit, because a descriptor moves if the program's dup2() wants its number. */
void wire_wait(struct engine *engine)
{
	const struct wire *wire = engine->wire;
	struct timespec longest = ns_to_timespec(SECOND);
	struct pollfd sockets[FABRIC_MAX_DEVICES];

	for (unsigned int device = 0; device < wire->port_count; device++)
		sockets[device] = (struct pollfd){ wire->ports[device].listener.fd, POLLIN, 0 };
	syscall(SYS_ppoll, sockets, wire->port_count, &longest, NULL, 0);
}

/* For an unconnected socket the call fails, but it wakes those who wait all the same. */
void wire_interrupt(struct engine *engine)
{
	syscall(SYS_shutdown, engine->wire->ports[0].listener.fd, SHUT_RD);
}

/*
 * When two programs connect to each other at once, one of them drops a connection on purpose. That
 * is no failure if the one in the other direction is accepted. A program may reject a request
 * before it has sent its own, so the REJ can come first, and its finding must wait for the outcome.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "nic/core/cm/cm.h"
#include "nic/fabric/finding.h"
#include "nic/util/clock.h"
#include "nic/util/log.h"

/* Who is at the other end of a connection, and which end asked for it. */
struct direction {
	bool is_passive;
	uint32_t attachment;	   /* of the peer's process, within a fabric */
	struct mad_address remote; /* all that is known of a peer on another node */
	union ip_address listener;
};

/* It is pending in the fabric meanwhile, so that it stands if this process ends. */
struct held_finding {
	struct list node;
	struct direction direction;
	enum finding_kind kind;
	uint32_t device;
	uint64_t count;
	uint64_t deadline; /* for the request in the other direction */
	char cause[FINDING_CAUSE_SIZE];
};

static struct direction direction_of(const struct cm_id *id)
{
	const struct cm_record *record = cm_record_of(id);

	return (struct direction){
		.is_passive = record->is_passive,
		.attachment = record->peer_process.attachment,
		.remote = id->connection.remote,
		.listener = record->is_passive ? id->source : id->destination,
	};
}

/* Within a fabric the addresses say nothing: a process may connect from any of them. */
static bool have_same_peer(const struct direction *one, const struct direction *other)
{
	if (mad_address_is_remote(&one->remote) || mad_address_is_remote(&other->remote))
		return mad_address_equal(&one->remote, &other->remote);
	return one->attachment && one->attachment == other->attachment;
}

static bool have_same_listener(const struct direction *one, const struct direction *other)
{
	return ip_same_host(&one->listener, &other->listener) &&
	       ip_port(&one->listener) == ip_port(&other->listener);
}

static bool are_opposite(const struct direction *one, const struct direction *other)
{
	if (one->is_passive == other->is_passive || !have_same_peer(one, other))
		return false;
	/* A process that connects to itself has both ends, so only the listeners tell the way. */
	return one->attachment != this_process->identity.attachment ||
	       !have_same_listener(one, other);
}

static bool runs_opposite(const struct cm_id *id, const struct direction *direction)
{
	const struct direction own = direction_of(id);

	return are_opposite(&own, direction);
}

bool cm_has_crossed_another(const struct cm_id *id)
{
	const struct direction direction = direction_of(id);
	struct list *node;

	if (cm_is_datagram(id))
		return false;
	list_for_each(node, &process_cm.ids) {
		const struct cm_id *other = container_of(node, struct cm_id, node);

		if (cm_is_accepted(other) && runs_opposite(other, &direction))
			return true;
	}
	return id->was_crossed;
}

static bool opposite_is_connecting(const struct direction *direction)
{
	struct list *node;

	list_for_each(node, &process_cm.connecting) {
		if (runs_opposite(container_of(node, struct cm_id, connecting_node), direction))
			return true;
	}
	return false;
}

static bool has_listener(void)
{
	struct list *node;

	list_for_each(node, &process_cm.ids) {
		const struct cm_id *id = container_of(node, struct cm_id, node);

		if (id->state == CM_LISTEN && !cm_is_datagram(id))
			return true;
	}
	return false;
}

/* A peer withdraws its request only for one that it has seen, so a passive end awaits no new one.
 */
static bool may_yet_be_crossed(const struct held_finding *held, uint64_t now)
{
	return opposite_is_connecting(&held->direction) ||
	       (!held->direction.is_passive && now < held->deadline && has_listener());
}

static struct held_finding *find_repeated(const struct held_finding *finding)
{
	struct list *node;

	list_for_each(node, &process_cm.held_findings) {
		struct held_finding *held = container_of(node, struct held_finding, node);

		if (held->kind == finding->kind &&
		    held->direction.is_passive == finding->direction.is_passive &&
		    have_same_peer(&held->direction, &finding->direction) &&
		    have_same_listener(&held->direction, &finding->direction))
			return held;
	}
	return NULL;
}

/* False: out of memory. */
static bool hold(const struct held_finding *finding)
{
	struct held_finding *held = find_repeated(finding);

	nic_log("rdma_cm: %s; that is a finding unless the opposite connection is accepted",
		finding->cause);
	if (held) {
		held->count++;
		held->deadline = finding->deadline;
		return true;
	}
	held = malloc(sizeof(*held));
	if (!held)
		return false;
	*held = *finding;
	list_append(&process_cm.held_findings, &held->node);
	finding_report(&(struct finding){ .kind = held->kind,
					  .stage = FINDING_PENDING,
					  .device = held->device },
		       "%s", held->cause);
	cm_start_ticking();
	return true;
}

void cm_report_unless_crossed(const struct cm_id *id, enum finding_kind kind, const char *cause,
			      ...)
{
	uint64_t now = now_ns();
	struct held_finding finding = {
		.direction = direction_of(id),
		.kind = kind,
		.device = id->device->index,
		.count = 1,
		/* All but the last copy of the peer's request may be lost. */
		.deadline =
			now + (CM_MAX_RETRIES + 1) * cm_response_timeout(id, CM_RESPONSE_TIMEOUT),
	};
	va_list arguments;

	if (cm_has_crossed_another(id))
		return;
	va_start(arguments, cause);
	vsnprintf(finding.cause, sizeof(finding.cause), cause, arguments);
	va_end(arguments);
	if (cm_is_datagram(id) || !may_yet_be_crossed(&finding, now) || !hold(&finding))
		finding_note(kind, finding.device, "%s", finding.cause);
}

static void withdraw(struct held_finding *held)
{
	finding_withdraw_by_cause(held->cause, "a connection");
	list_remove(&held->node);
	free(held);
}

void cm_mark_crossed(const struct cm_id *id)
{
	const struct direction direction = direction_of(id);
	struct list *node;

	list_for_each(node, &process_cm.connecting) {
		struct cm_id *other = container_of(node, struct cm_id, connecting_node);

		other->was_crossed |= runs_opposite(other, &direction);
	}
}

void cm_withdraw_crossed(const struct cm_id *id)
{
	struct list *node, *following;

	list_for_each_safe(node, following, &process_cm.held_findings) {
		struct held_finding *held = container_of(node, struct held_finding, node);

		if (runs_opposite(id, &held->direction))
			withdraw(held);
	}
}

void cm_settle_held_findings(uint64_t now)
{
	struct list *node, *following;

	list_for_each_safe(node, following, &process_cm.held_findings) {
		struct held_finding *held = container_of(node, struct held_finding, node);

		if (may_yet_be_crossed(held, now))
			continue;
		for (uint64_t i = 0; i < held->count; i++)
			finding_note(held->kind, held->device, "%s", held->cause);
		withdraw(held);
	}
}

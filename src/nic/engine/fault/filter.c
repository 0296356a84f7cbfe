/*
 * Decides which messages a fault hits, independently of timing. The random number is a hash of the
 * seed, the QP's creation order in its process, the message's number and how often it has been
 * dropped or refused. A message is matched only until it first gets through, and only when all
 * before it have, because how often later ones are retransmitted does depend on timing.
 */
#include "nic/engine/fault/state.h"
#include "nic/fabric/layout.h"

#define EVERY_KIND (~0u)
/* Separates the random numbers of different kinds and sites. Changing it changes what seeds hit. */
#define SEED_STRIDE 4

/* A message, as the faults see it. */
struct candidate {
	enum fault_site site;
	unsigned int kinds; /* a bit for each kind of fault that can hit it */
	bool is_new;	    /* if not, only a fault that hits every message hits it */
	uint32_t *attempts; /* NULL if it is not retransmitted after a drop */
};

/* SplitMix64's step. */
static uint64_t mix(uint64_t state, uint64_t value)
{
	state += value + UINT64_C(0x9e3779b97f4a7c15);
	state = (state ^ state >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	state = (state ^ state >> 27) * UINT64_C(0x94d049bb133111eb);
	return state ^ state >> 31;
}

static uint64_t max_hits(const struct fault *fault)
{
	if (fault->count)
		return fault->count;
	return fault->nth && !(fault->rate > 0) ? 1 : UINT64_MAX;
}

static bool is_certain(const struct fault *fault)
{
	return !(fault->rate > 0 && fault->rate < 1);
}

bool fault_hits(const struct fault_counter *counter, uint64_t qp_identity, uint32_t attempt)
{
	const struct fault *fault = &counter->record->fault;
	uint64_t hash = mix(mix(0, fault->seed), fault->kind * SEED_STRIDE + fault->site);

	if (counter->passed + 1 < fault->nth || counter->hits >= max_hits(fault))
		return false;
	hash = mix(mix(mix(hash, qp_identity), counter->passed), attempt);
	return is_certain(fault) || (double)(hash >> 11) * 0x1p-53 < fault->rate;
}

static bool hits_everything(const struct fault_counter *counter)
{
	const struct fault *fault = &counter->record->fault;

	return !fault_is_incident(fault->kind) && is_certain(fault) &&
	       max_hits(fault) == UINT64_MAX && (counter->hits || fault->nth <= 1);
}

static bool can_hit(const struct fault_counter *counter, const struct candidate *message)
{
	const struct fault *fault = &counter->record->fault;

	return fault->site == message->site && (message->kinds & 1u << fault->kind);
}

static bool hits(const struct engine_qp *qp, const struct fault_counter *counter,
		 const struct candidate *message, uint32_t attempt)
{
	if (!can_hit(counter, message))
		return false;
	if (!message->is_new)
		return hits_everything(counter);
	return fault_hits(counter, (uint64_t)qp->serial * FABRIC_MAX_DEVICES + qp->device, attempt);
}

static bool stops_messages(const struct fault_counter *counter)
{
	return counter->record->fault.kind == FAULT_DROP ||
	       counter->record->fault.kind == FAULT_RNR;
}

void fault_mark_qp(struct engine_qp *qp, enum fault_kind kind)
{
	struct qp_record *peer;

	if (atomic_fetch_or(&qp->record->faults_hit, 1u << kind) & 1u << kind)
		return;
	fabric_lock_to_read();
	peer = qp_record_find(qp->attr.dest_qp_num);
	if (peer)
		peer->faults_hit |= 1u << kind;
	fabric_unlock();
}

static void fire(struct engine_qp *qp, struct fault_counter *counter, struct fault_match *match)
{
	static const enum filter_action actions[] = {
		[FAULT_DROP] = FILTER_DROP,
		[FAULT_DELAY] = FILTER_DELAY,
		[FAULT_RNR] = FILTER_RNR,
		[FAULT_ACCESS_ERROR] = FILTER_DENY_ACCESS,
	};
	const struct fault *fault = &counter->record->fault;

	counter->hits++;
	fault_mark_qp(qp, fault->kind);
	if (fault_is_incident(fault->kind)) {
		incident_apply(counter->record, qp);
		return;
	}
	fault_count(counter->id, qp->device, 1);
	match->action = actions[fault->kind];
	match->delay.fault_id = counter->id;
	match->delay.nanoseconds += fault->delay_ns;
}

/*
 * Drop and RNR faults come first: the others see a message only on the attempt that gets through.
 */
static struct fault_match match_faults(struct engine_qp *qp, const struct candidate *message)
{
	struct fault_counter *first = qp->faults->counters, *end = first + qp->faults->count,
			     *counter;
	uint32_t *attempts = message->is_new ? message->attempts : NULL;
	struct fault_match match = { .action = FILTER_PASS };

	for (counter = first; counter < end && match.action == FILTER_PASS; counter++) {
		if (stops_messages(counter) && hits(qp, counter, message, attempts ? *attempts : 0))
			fire(qp, counter, &match);
	}
	if (match.action != FILTER_PASS && attempts) {
		++*attempts;
		return match;
	}
	for (counter = first; counter < end; counter++) {
		bool delays_nothing =
			match.action == FILTER_DROP && counter->record->fault.kind == FAULT_DELAY;

		if (!stops_messages(counter) && !delays_nothing && hits(qp, counter, message, 0))
			fire(qp, counter, &match);
		counter->passed += message->is_new && can_hit(counter, message);
	}
	if (attempts)
		*attempts = 0;
	return match;
}

enum filter_action fault_filter_unreliable(struct engine_qp *qp)
{
	struct egress_filter *egress = &qp->faults->egress;

	if (!egress->waiting) {
		egress->match = match_faults(
			qp, &(struct candidate){ FAULT_ON_SENT, EVERY_KIND, true, NULL });
		egress->release_time = delay_post_time(qp) + egress->match.delay.nanoseconds;
	}
	if (qp->attr.qp_state == IBV_QPS_ERR)
		return FILTER_DELAY;
	egress->waiting = egress->match.action == FILTER_DELAY && delay_send_queue(qp);
	if (egress->waiting)
		return FILTER_DELAY;
	return egress->match.action == FILTER_DROP || !device_carries_traffic(qp->device)
		       ? FILTER_DROP
		       : FILTER_PASS;
}

static bool is_new_request(struct egress_filter *egress, const struct requester *requester,
			   const struct packet *request)
{
	if (!egress->has_unmatched_psn)
		egress->unmatched_psn = requester->new_psn;
	egress->has_unmatched_psn = true;
	if (requester->next.offset)
		return false;
	if (egress->dropped)
		return request->psn == egress->unmatched_psn;
	return psn_distance(egress->unmatched_psn, request->psn) <=
	       psn_distance(egress->unmatched_psn, requester->new_psn);
}

static void match_reliable(struct engine_qp *qp, const struct packet *request)
{
	struct egress_filter *egress = &qp->faults->egress;
	bool is_new = is_new_request(egress, &qp->requester, request);

	egress->match = match_faults(
		qp, &(struct candidate){ FAULT_ON_SENT, EVERY_KIND, is_new, &egress->attempts });
	egress->release_time = qp->engine->clock() + egress->match.delay.nanoseconds;
	if (is_new) {
		egress->dropped = egress->match.action == FILTER_DROP;
		egress->unmatched_psn =
			psn_add(request->psn, egress->dropped ? 0 : packet_psn_count(request));
	}
}

struct link *fault_filter_request(struct engine_qp *qp, struct link *link,
				  const struct packet *request)
{
	struct qp_faults *faults = qp->faults;
	struct egress_filter *egress = &faults->egress;
	bool is_first = !qp->requester.next.offset;

	if (!qp->ops->reliable) {
		if (is_first && fault_filter_unreliable(qp) == FILTER_DELAY)
			return NULL;
	} else if (!delay_has_room(qp, request)) {
		return NULL;
	} else if (is_first || request->psn != egress->next_psn) {
		match_reliable(qp, request);
	}
	egress->next_psn = psn_add(request->psn, packet_psn_count(request));

	if (qp->attr.qp_state == IBV_QPS_ERR)
		return NULL;
	if (egress->match.action == FILTER_DROP || link->discards ||
	    !device_carries_traffic(qp->device))
		return links_black_hole(qp->engine);
	/* Nothing overtakes a delayed packet. */
	if (!list_is_empty(&faults->requests.packets) || egress->release_time > qp->engine->clock())
		return &faults->delay_link;
	return link;
}

/* The kinds of fault that are matched on this packet. Each sees one packet of a message. */
static unsigned int kinds_for(const struct engine_qp *qp, const struct packet *request)
{
	unsigned int traits = packet_traits(request);
	bool takes_receive = traits & (traits & IS_SEND ? IS_FIRST : HAS_IMMEDIATE);
	unsigned int kinds =
		request_begins_message(qp, request) ? EVERY_KIND & ~(1u << FAULT_RNR) : 0;

	/* Neither a send nor an empty write or read names any memory. */
	if (traits & IS_SEND || (traits & HAS_RETH && !request->reth.length))
		kinds &= ~(1u << FAULT_ACCESS_ERROR);
	return kinds | (takes_receive ? 1u << FAULT_RNR : 0);
}

/* Packets in flight when a port goes down still arrive, except the one that triggers the fault. */
enum filter_action fault_filter_incoming(struct engine_qp *qp, const struct packet *request)
{
	struct ingress_filter *ingress = &qp->faults->ingress;
	const struct candidate message = { FAULT_ON_RECEIVED, kinds_for(qp, request), true,
					   &ingress->attempts };
	bool was_up = device_carries_traffic(qp->device);

	if (!message.kinds)
		return FILTER_PASS;
	if (ingress->matched && ingress->psn == request->psn)
		return ingress->action;
	ingress->action = match_faults(qp, &message).action;
	ingress->matched = ingress->action != FILTER_RNR;
	ingress->psn = request->psn;
	if (was_up && !device_carries_traffic(qp->device)) {
		/* The requests behind it must not cause a NAK through the port that is down. */
		qp->responder.nak_sent = true;
		return FILTER_DROP;
	}
	return qp_receives(qp) ? ingress->action : FILTER_DROP;
}

void fault_send_response(struct engine_qp *qp, struct link *link, const struct packet *response,
			 bool is_new)
{
	struct fault_match match = match_faults(
		qp, &(struct candidate){ FAULT_ON_RESPONSES, EVERY_KIND, is_new, NULL });

	if (match.action == FILTER_DELAY)
		link->ops->send_delayed(link, response, &match.delay);
	else if (match.action != FILTER_DROP)
		link_send(link, response);
}

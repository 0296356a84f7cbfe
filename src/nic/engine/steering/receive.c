#include "nic/engine/steering/receive.h"

#include <linux/if_ether.h>
#include <netinet/in.h>

#include "nic/engine/buffers.h"
#include "nic/engine/steering/checksum.h"
#include "nic/engine/steering/hash_qp.h"
#include "nic/engine/steering/raw.h"

#define VLAN_TAG_OFFSET (2 * ETH_ALEN)
#define VLAN_TAG_SIZE 4

/* A frame that is in its buffer, of one queue or the other. */
struct receipt {
	struct engine_qp *qp;
	struct work_queue *wq;
	struct frame_report report;
	struct completion completion;
};

struct arrival {
	const struct frame *frame;
	struct flow_key key;
	struct frame_layout layout;
	struct receipt *receipt;
};

/* Completions are written in bursts: a poller would fight over the cache line of each. */
static struct receipt receipts[KEY_BATCH];
static unsigned int receipt_count;

void receive_finish(void)
{
	for (struct receipt *receipt = receipts; receipt < receipts + receipt_count; receipt++) {
		if (receipt->qp)
			qp_complete_receive(receipt->qp, &receipt->completion);
		else
			work_queue_complete(receipt->wq, &receipt->completion);
	}
	receipt_count = 0;
}

static void inspect(struct arrival *arrival, bool sees_tunnels)
{
	const struct frame *frame = arrival->frame;
	struct frame_report *report = &arrival->receipt->report;
	const struct layer_layout *layout = &arrival->layout.outer;
	const struct key_layer *layer = &arrival->key.outer;
	bool outer_ok = checksum_l3_is_valid(frame, layer, layout);

	report->tunneled = sees_tunnels && arrival->key.inner.present & (KEY_IPV4 | KEY_IPV6);
	report->l3_ok = outer_ok;
	if (report->tunneled) {
		report->outer_ipv6 = layer->present & KEY_IPV6;
		layer = &arrival->key.inner;
		layout = &arrival->layout.inner;
		report->l3_ok = outer_ok && checksum_l3_is_valid(frame, layer, layout);
	}
	report->ipv4 = layer->present & KEY_IPV4;
	report->ipv6 = layer->present & KEY_IPV6;
	report->fragment = layout->fragment;
	report->protocol = layer->present & KEY_DST_PORT && !layout->fragment ? layer->protocol : 0;
	report->l4_ok = checksum_l4_is_valid(frame, layer, layout);
}

static enum ibv_wc_status fill_buffer(struct arrival *arrival, const struct accessor *who,
				      const struct buffer_list *buffers, bool strips_vlan)
{
	const uint8_t *data = arrival->frame->data;
	uint32_t length = arrival->frame->length, head = length, gap = 0;

	if (strips_vlan && arrival->key.outer.present & KEY_VLAN &&
	    data[VLAN_TAG_OFFSET] == ETH_P_8021Q >> 8) {
		arrival->receipt->report.vlan_stripped = true;
		arrival->receipt->report.vlan = ntohs(arrival->key.outer.vlan);
		head = VLAN_TAG_OFFSET;
		gap = VLAN_TAG_SIZE;
		length -= gap;
	}
	if (length > buffers->length)
		return IBV_WC_LOC_LEN_ERR;
	if (!buffers_scatter(who, buffers, 0, data, head) ||
	    (gap && !buffers_scatter(who, buffers, head, data + head + gap, length - head)))
		return IBV_WC_LOC_PROT_ERR;
	arrival->receipt->completion.length = length;
	arrival->receipt->completion.frame = &arrival->receipt->report;
	member_count(who->device, STAT_RAW_RCV_PACKETS, 1);
	member_count(who->device, STAT_RAW_RCV_BYTES, arrival->frame->length);
	return IBV_WC_SUCCESS;
}

/* Takes a buffer, if there is one, and fills it. A failure stops the queue at once. */
static bool place(struct arrival *arrival, struct receive_queue *rq, const struct accessor *who,
		  bool strips_vlan)
{
	struct completion *completion = &arrival->receipt->completion;
	struct buffer_list buffers;

	if (!receive_queue_take(rq, &completion->position))
		return false;
	rq->ops->prefetch(rq);
	rq->ops->read(rq, completion->position, &buffers);
	completion->status = fill_buffer(arrival, who, &buffers, strips_vlan);
	if (++receipt_count == ARRAY_SIZE(receipts) || completion->status != IBV_WC_SUCCESS)
		receive_finish();
	return true;
}

static bool waits(struct receive_queue *rq, enum frame_patience patience)
{
	return patience == WAIT_ALWAYS ||
	       (patience == WAIT_BRIEFLY && receive_queue_worth_waiting(rq));
}

static bool receive_on_qp(struct engine_qp *qp, struct arrival *arrival,
			  enum frame_patience patience)
{
	const struct accessor who = qp_accessor(qp);

	if (!qp->rq || qp->attr.qp_state == IBV_QPS_RESET || qp->attr.qp_state == IBV_QPS_ERR)
		return true;
	inspect(arrival, qp->raw.sees_tunnels);
	arrival->receipt->qp = qp;
	if (place(arrival, qp->rq, &who, qp->raw.strips_vlan))
		return true;
	if (waits(qp->rq, patience))
		return false;
	qp_count(qp, STAT_OUT_OF_BUFFER, 1);
	return true;
}

static bool receive_on_hash_qp(const struct hash_qp *qp, struct arrival *arrival,
			       enum frame_patience patience)
{
	struct work_queue *wq =
		hash_qp_choose(qp, &arrival->key, &arrival->layout, &arrival->receipt->report);
	const struct accessor who = { wq->device, wq->rq->domain, wq->number };

	if (wq->state != IBV_WQS_RDY)
		return true;
	inspect(arrival, qp->sees_tunnels);
	arrival->receipt->wq = wq;
	if (place(arrival, wq->rq, &who, wq->strips_vlan))
		return true;
	if (waits(wq->rq, patience))
		return false;
	member_count(wq->device, STAT_OUT_OF_BUFFER, 1);
	return true;
}

bool receive_frame(uint32_t qp_number, uint32_t tag, const struct frame *frame,
		   enum frame_patience patience)
{
	const struct hash_qp *hash_qp = hash_qp_find(qp_number);
	struct engine_qp *qp = hash_qp ? NULL : qp_find(qp_number);
	struct arrival arrival;

	arrival.frame = frame;
	arrival.receipt = &receipts[receipt_count];
	*arrival.receipt =
		(struct receipt){ .report.tag = tag, .completion.kind = COMPLETION_RECEIVED };
	parse_frame(frame, &arrival.key, &arrival.layout);
	if (hash_qp)
		return receive_on_hash_qp(hash_qp, &arrival, patience);
	return !qp || qp->type != IBV_QPT_RAW_PACKET || receive_on_qp(qp, &arrival, patience);
}

#include "nic/engine/steering/receive.h"

#include "nic/engine/steering/inspect.h"

/* What a QP number stands for. At most one of the two is not NULL. */
struct receiver {
	uint32_t number;
	const struct hash_qp *hash_qp;
	struct engine_qp *qp;
	bool sees_tunnels;
};

static struct {
	struct frame_report frames[KEY_BATCH];
	struct inbox inboxes[KEY_BATCH];
	unsigned int count;
	struct receiver last;
} gathered;

static struct receiver find_receiver(uint32_t number)
{
	const struct hash_qp *hash_qp = hash_qp_find(number);
	struct engine_qp *qp = hash_qp ? NULL : qp_find(number);

	if (hash_qp)
		return (struct receiver){ number, hash_qp, NULL, hash_qp->sees_tunnels };
	if (qp && qp->type == IBV_QPT_RAW_PACKET)
		return (struct receiver){ number, NULL, qp, qp->raw.sees_tunnels };
	return (struct receiver){ .number = number };
}

static inline struct inbox choose_inbox(const struct receiver *receiver, uint32_t tag,
					const struct frame *frame, struct frame_report *report)
{
	*report = (struct frame_report){ .data = frame->data, .length = frame->length, .tag = tag };
	inspect_frame(frame, receiver->sees_tunnels, receiver->hash_qp, report);
	if (receiver->hash_qp)
		return (struct inbox){ .wq = hash_qp_queue(receiver->hash_qp, report->hash) };
	return (struct inbox){ .qp = receiver->qp };
}

bool receive_now(uint32_t qp_number, uint32_t tag, const struct frame *frame,
		 enum frame_patience patience)
{
	const struct receiver receiver = find_receiver(qp_number);
	struct frame_report report;

	return inbox_put(choose_inbox(&receiver, tag, frame, &report), &report, patience);
}

void receive_soon(uint32_t qp_number, uint32_t tag, const struct frame *frame)
{
	unsigned int place = gathered.count++;

	if (!place || gathered.last.number != qp_number)
		gathered.last = find_receiver(qp_number);
	gathered.inboxes[place] = choose_inbox(&gathered.last, tag, frame, &gathered.frames[place]);
	if (gathered.count == KEY_BATCH)
		receive_finish();
}

void receive_finish(void)
{
	uint64_t left = batch_frames(gathered.count);

	gathered.count = 0;
	while (left) {
		const struct inbox inbox = gathered.inboxes[first_frame(left)];
		const struct frame_report *burst[KEY_BATCH];
		unsigned int count = 0;

		for (uint64_t rest = left; rest; rest &= rest - 1) {
			size_t i = first_frame(rest);

			if (gathered.inboxes[i].qp == inbox.qp &&
			    gathered.inboxes[i].wq == inbox.wq) {
				burst[count++] = &gathered.frames[i];
				left &= ~(rest & -rest);
			}
		}
		inbox_put_burst(inbox, burst, count);
	}
}

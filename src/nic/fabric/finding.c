#include "nic/fabric/finding.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "nic/fabric/attachment.h"
#include "nic/fabric/layout.h"
#include "nic/fabric/records.h"
#include "nic/fabric/run.h"
#include "nic/fabric/trace.h"
#include "nic/util/clock.h"
#include "nic/util/log.h"
#include "nic/util/sys.h"
#include "nic/util/text.h"

/* Once a run has this many, a new finding is merged with an earlier one of its kind. */
#define MAX_PER_RUN 256
/* Outside any run only the latest findings are kept, for `rtally top` and `rtally stat`. */
#define MAX_WITHOUT_RUN 64

struct finding_record *finding_next(const struct finding_record *record)
{
	return fabric_at(record ? record->node.next : fabric->findings);
}

static void remove_record(struct finding_record *record)
{
	fabric_list_remove(&record->node);
	fabric_free(record, sizeof(*record));
}

static void remove_oldest_without_run(void)
{
	struct finding_record *record, *older;
	unsigned int seen = 0;

	for (record = finding_next(NULL); record; record = older) {
		older = finding_next(record);
		if (record->parties[0].run || record->parties[1].run || ++seen <= MAX_WITHOUT_RUN)
			continue;
		remove_record(record);
		fabric_commit();
	}
}

void findings_hand_over(uint32_t run, uint32_t parent)
{
	for (struct finding_record *record = finding_next(NULL); record;
	     record = finding_next(record)) {
		for (size_t side = 0; side < ARRAY_SIZE(record->parties); side++) {
			if (record->parties[side].run == run)
				FABRIC_SET(record->parties[side].run, parent);
		}
		fabric_commit();
	}
	remove_oldest_without_run();
}

static void set_process(struct finding_party *party, const struct process_record *process,
			enum finding_kind kind)
{
	if (process)
		party->process = process->identity;
	else
		identity_of_self(&party->process);
	party->run = process ? process->run : run_inherited();
	party->allowed = run_allows(party->run, kind);
}

static void find_owner(struct finding_party *party, enum finding_kind kind)
{
	const struct qp_record *qp = party->is_remote ? NULL : qp_record_find(party->qp);

	if (qp)
		set_process(party, process_in_slot(qp->resource.owner), kind);
}

static bool is_own(const struct finding_party *party)
{
	return party->process.attachment == attachment_self;
}

static void describe(struct finding_record *record, const struct finding *finding)
{
	*record = (struct finding_record){
		.kind = finding->kind,
		.stage = finding->stage,
		.count = 1,
		.time = now_ns(),
		.device = finding->device,
		.parties = { { .qp = finding->qp, .is_remote = finding->qp_is_remote },
			     { .qp = finding->peer_qp, .is_remote = finding->peer_is_remote } },
		.has_wr_id = finding->has_wr_id,
		.wr_id = finding->wr_id,
	};
	if (finding->request)
		memccpy(record->request, finding->request, '\0', sizeof(record->request) - 1);
	if (finding->qp)
		find_owner(&record->parties[0], finding->kind);
	else
		set_process(&record->parties[0], this_process, finding->kind);
	find_owner(&record->parties[1], finding->kind);
	/* The number may be that of a work queue, or of a QP that this process has destroyed. */
	if (!is_own(&record->parties[0]) && !is_own(&record->parties[1]))
		set_process(&record->parties[finding->peer_qp != 0], this_process, finding->kind);
}

static bool has_same_runs(const struct finding_record *a, const struct finding_record *b)
{
	for (size_t side = 0; side < ARRAY_SIZE(a->parties); side++) {
		if (a->parties[side].run != b->parties[side].run)
			return false;
	}
	return true;
}

/* A pending finding may yet be withdrawn, so it is never merged with another. */
static bool can_merge(const struct finding_record *old, const struct finding_record *new)
{
	return old->kind == new->kind &&
	       old->stage != FINDING_PENDING &&new->stage != FINDING_PENDING &&
	       old->parties[0].allowed == new->parties[0].allowed &&
	       old->parties[1].allowed == new->parties[1].allowed;
}

/* Waits have room of their own, or allowed findings could crowd out the cause of a hang. */
static bool is_full_for(const struct finding_record *new)
{
	unsigned int count = 0;

	for (struct finding_record *old = finding_next(NULL); old; old = finding_next(old))
		count += has_same_runs(old, new) &&
			 (old->stage == FINDING_PENDING) == (new->stage == FINDING_PENDING);
	return count >= MAX_PER_RUN;
}

static struct finding_record *find_earlier(const struct finding_record *new)
{
	struct finding_record *same_kind = NULL;

	for (struct finding_record *old = finding_next(NULL); old; old = finding_next(old)) {
		if (!has_same_runs(old, new) || !can_merge(old, new))
			continue;
		if (old->parties[0].qp == new->parties[0].qp &&
		    old->parties[0].process.attachment == new->parties[0].process.attachment)
			return old;
		same_kind = old;
	}
	return same_kind && is_full_for(new) ? same_kind : NULL;
}

static bool keep(const struct finding_record *record)
{
	struct finding_record *copy;

	if (record->stage == FINDING_PENDING && is_full_for(record))
		return false;
	copy = fabric_alloc(sizeof(*copy));
	if (!copy)
		return false;
	*copy = *record;
	fabric_list_add(&fabric->findings, &copy->node);
	remove_oldest_without_run();
	return true;
}

/* Returns whether this process should print the finding, and if so marks it as shown. */
static bool mark_shown(struct finding_record *record)
{
	struct finding_party *party = &record->parties[!is_own(&record->parties[0])];

	if (party->shown || party->allowed || !run_checks(party->run))
		return false;
	party->shown = true;
	return true;
}

/* Call it without the lock, because standard error may be a full pipe. */
static void print(const char *kind, const char *message)
{
	char line[FINDING_MESSAGE_SIZE + 64];
	struct text text = text_in(line, sizeof(line));

	text_add(&text, "rtally: %s: %s", kind, message);
	text_end_line(&text);
	sys_write(STDERR_FILENO, line, text.length);
}

static void announce(const struct finding_record *record, bool shows)
{
	const char *kind = finding_kind_name(record->kind);
	char message[FINDING_MESSAGE_SIZE];

	finding_format(record, message);
	trace("finding %s: %s", kind, message);
	if (!shows || !nic_log_is_stderr())
		nic_log("%s: %s", kind, message);
	if (shows)
		print(kind, message);
}

/* If both ends are in one run, the requester prints the finding, since it knows the wr_id. */
static bool is_left_to_requester(const struct finding_record *record)
{
	return record->stage == FINDING_UNCLAIMED && record->parties[0].process.attachment &&
	       record->parties[0].run == record->parties[1].run;
}

bool finding_report(const struct finding *finding, const char *cause, ...)
{
	struct finding_record record, *earlier;
	bool announces = false, shows = false, kept;
	int saved_errno = errno;
	va_list arguments;

	fabric_lock_to_read();
	describe(&record, finding);
	earlier = find_earlier(&record);
	if (earlier) {
		FABRIC_SET(earlier->count, earlier->count + 1);
		earlier->stage = record.stage;
		earlier->time = record.time;
	} else {
		va_start(arguments, cause);
		vsnprintf(record.cause, sizeof(record.cause), cause, arguments);
		va_end(arguments);
		announces = record.stage != FINDING_PENDING && !is_left_to_requester(&record);
		shows = announces && mark_shown(&record);
	}
	kept = (earlier || keep(&record)) && !fabric_snapshot;
	fabric_unlock();
	if (!kept && record.stage != FINDING_PENDING && this_process)
		this_process->stats[0][STAT_OMITTED_FINDINGS]++;
	if (announces)
		announce(&record, shows);
	errno = saved_errno;
	return kept;
}

static struct finding_record *find_own(uint32_t qp, enum finding_stage stage)
{
	struct finding_record *record = finding_next(NULL);

	while (record &&
	       (record->stage != stage || record->parties[0].qp != qp ||
		record->parties[0].process.attachment != this_process->identity.attachment))
		record = finding_next(record);
	return record;
}

static void print_withdrawal(const char *waiter)
{
	char message[FINDING_MESSAGE_SIZE];

	snprintf(message, sizeof(message), "the wait of %s has ended", waiter);
	print("withdrawn", message);
}

bool finding_withdraw(uint32_t qp)
{
	struct finding_record *record;
	char waiter[16];
	bool was_shown;

	if (!fabric_try_lock())
		return false;
	record = find_own(qp, FINDING_PENDING);
	was_shown = record && record->parties[0].shown;
	if (record)
		remove_record(record);
	fabric_unlock();
	if (was_shown) {
		snprintf(waiter, sizeof(waiter), "QP %u", qp);
		print_withdrawal(waiter);
	}
	return true;
}

/* Releases the lock. */
static void announce_record(struct finding_record *record)
{
	bool shows = mark_shown(record);
	const struct finding_record copy = *record;

	fabric_unlock();
	announce(&copy, shows);
}

void finding_show_pending(uint32_t qp)
{
	struct finding_record *record;

	fabric_lock_to_read();
	record = find_own(qp, FINDING_PENDING);
	if (record)
		announce_record(record);
	else
		fabric_unlock();
}

/* Returns false if the record was merged with an earlier one, and is gone. */
static bool make_final(struct finding_record *record)
{
	struct finding_record settled = *record, *earlier;

	settled.stage = FINDING_FINAL;
	earlier = find_earlier(&settled);
	if (!earlier) {
		FABRIC_SET(record->stage, FINDING_FINAL);
		return true;
	}
	FABRIC_SET(earlier->count, earlier->count + 1);
	remove_record(record);
	return false;
}

void finding_settle(uint32_t qp)
{
	struct finding_record *record;

	fabric_lock_to_read();
	record = find_own(qp, FINDING_PENDING);
	if (record && make_final(record))
		announce_record(record);
	else
		fabric_unlock();
}

/* The next after `record`, or the newest for NULL. */
static struct finding_record *next_with_cause(struct finding_record *record, const char *cause)
{
	do
		record = finding_next(record);
	while (record && (record->stage != FINDING_PENDING || !is_own(&record->parties[0]) ||
			  strcmp(record->cause, cause) != 0));
	return record;
}

void finding_show_by_cause(const char *cause)
{
	struct finding_record *record;

	fabric_lock();
	record = next_with_cause(NULL, cause);
	if (record && !next_with_cause(record, cause)) {
		announce_record(record);
		return;
	}
	if (record)
		mark_shown(record);
	fabric_unlock();
}

void finding_withdraw_by_cause(const char *cause, const char *waiter)
{
	struct finding_record *record;
	bool shows;

	fabric_lock();
	record = next_with_cause(NULL, cause);
	shows = record && record->parties[0].shown && !next_with_cause(record, cause);
	if (record)
		remove_record(record);
	fabric_unlock();
	if (shows)
		print_withdrawal(waiter);
}

bool finding_settle_by_cause(const char *cause, const char *final_cause)
{
	struct finding_record *record;

	fabric_lock();
	record = next_with_cause(NULL, cause);
	if (record && make_final(record)) {
		fabric_save(record->cause, sizeof(record->cause));
		snprintf(record->cause, sizeof(record->cause), "%s", final_cause);
	}
	fabric_unlock();
	return record;
}

bool finding_claim(const struct finding *request)
{
	struct finding_record *record;

	fabric_lock_to_read();
	record = find_own(request->qp, FINDING_UNCLAIMED);
	if (record)
		FABRIC_SET(record->stage, FINDING_FINAL);
	if (!record || record->count > 1) {
		fabric_unlock();
		return record;
	}
	record->wr_id = request->wr_id;
	record->has_wr_id = request->has_wr_id;
	announce_record(record);
	return true;
}

/* A finding as a sentence: "write 42 of QP 257 (pid 91, client) to QP 258 (pid 90, server): ..." */
#include <inttypes.h>

#include "nic/fabric/finding.h"
#include "nic/util/text.h"

static void put_process(struct text *text, const struct identity *process)
{
	pid_t pid = identity_pid(process);

	if (pid)
		text_add(text, "pid %d, ", pid);
	text_add_escaped(text, process->name);
}

static void put_qp(struct text *text, const struct finding_party *party)
{
	text_add(text, "QP %u", party->qp);
	if (party->is_remote) {
		text_add(text, " (on another node)");
	} else if (party->process.attachment) {
		text_add(text, " (");
		put_process(text, &party->process);
		text_add(text, ")");
	}
}

void finding_format(const struct finding_record *record, char buffer[static FINDING_MESSAGE_SIZE])
{
	struct text text = text_in(buffer, FINDING_MESSAGE_SIZE);

	if (record->request[0]) {
		text_add(&text, "%s ", record->request);
		if (record->has_wr_id)
			text_add(&text,
				 record->wr_id > UINT32_MAX ? "%#" PRIx64 " " : "%" PRIu64 " ",
				 record->wr_id);
		text_add(&text, "of ");
	}
	if (record->parties[0].qp)
		put_qp(&text, &record->parties[0]);
	else if (record->parties[0].is_remote)
		text_add(&text, "a QP on another node");
	else
		put_process(&text, &record->parties[0].process);
	if (record->parties[1].qp) {
		text_add(&text, " to ");
		put_qp(&text, &record->parties[1]);
	}
	text_add(&text, ": %s", record->cause);
}

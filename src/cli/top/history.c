/* Remembers each port's recent rates, for the graphs. */
#include "cli/top/top.h"

#include <stdlib.h>
#include <string.h>

const struct trace *history_find(const struct trace *traces, const struct row *row,
				 const struct column *column)
{
	while (traces && (traces->column != column ||
			  traces->port != number_of(row->record, RTALLY_NUMBER_PORT) ||
			  strcmp(traces->device, device_of(row->record)) != 0))
		traces = traces->next;
	return traces;
}

static struct trace *add_trace(struct trace **traces, const struct row *row,
			       const struct column *column)
{
	const char *device = device_of(row->record);
	size_t size = strlen(device) + 1;
	struct trace *trace = calloc(1, sizeof(*trace) + size);

	if (!trace)
		return NULL;
	memcpy(trace->device, device, size);
	trace->port = number_of(row->record, RTALLY_NUMBER_PORT);
	trace->column = column;
	trace->next = *traces;
	*traces = trace;
	return trace;
}

static void record_cell(struct trace **traces, const struct row *row, const struct column *column)
{
	struct trace *trace = (struct trace *)history_find(*traces, row, column);
	struct cell cell = column->get(row, column);

	if (!trace && cell.type == CELL_RATE)
		trace = add_trace(traces, row, column);
	if (!trace)
		return;
	memmove(trace->values, trace->values + 1, sizeof(trace->values) - sizeof(*trace->values));
	trace->values[HISTORY_LENGTH - 1] = cell.type == CELL_RATE ? cell.rate : 0;
	trace->is_current = true;
}

void history_record(struct trace **traces, const struct pane *ports)
{
	for (size_t i = 0; i < ports->rows.count; i++) {
		for (const struct column *column = ports->columns; column->get; column++) {
			if (column->flags & HAS_GRAPH)
				record_cell(traces, &ports->rows.items[i], column);
		}
	}
	while (*traces) {
		struct trace *trace = *traces;

		if (trace->is_current) {
			trace->is_current = false;
			traces = &trace->next;
		} else {
			*traces = trace->next;
			free(trace);
		}
	}
}

void history_free(struct trace *traces)
{
	while (traces) {
		struct trace *next = traces->next;

		free(traces);
		traces = next;
	}
}

/*
 * Prints a subject of `rtally stat` as one line of JSON. It is written as it goes, and not built
 * with jansson, whose integers are signed and whose tree would take 100 MB for 100,000 regions.
 */
#include "cli/stat/stat.h"

#include <stdio_ext.h>

#include "cli/command.h"
#include "cli/message.h"
#include "cli/text.h"

#define FORMAT_VERSION 1

static void print_number(uint64_t number)
{
	char digits[20], *end = digits + sizeof(digits), *first = end;

	do
		*--first = '0' + number % 10;
	while (number /= 10);
	fwrite(first, 1, end - first, stdout);
}

static void print_cell(struct cell cell)
{
	if (cell.type == CELL_TEXT)
		text_print_json(stdout, cell.text);
	else if (cell.type == CELL_NUMBER)
		print_number(cell.number);
	else
		printf("%.3f", cell.rate);
}

static void print_member(bool *is_first, const char *key, struct cell cell)
{
	if (cell.type == CELL_ABSENT)
		return;
	if (!*is_first)
		putchar(',');
	*is_first = false;
	text_print_json(stdout, key);
	putchar(':');
	print_cell(cell);
}

static struct cell value_of(const struct row *row, const char *name, uint64_t value)
{
	(void)row, (void)name;
	return (struct cell){ CELL_NUMBER, .number = value };
}

static struct cell rate_of(const struct row *row, const char *name, uint64_t value)
{
	struct cell cell = { .type = CELL_ABSENT };

	(void)value;
	if (row_rate(row, name, &cell.rate))
		cell.type = CELL_RATE;
	return cell;
}

static struct cell meaning_of(const struct row *row, const char *name, uint64_t value)
{
	const char *meaning = value ? rtally_explain_error_counter(name) : NULL;

	(void)row;
	return (struct cell){ meaning ? CELL_TEXT : CELL_ABSENT, .text = meaning };
}

/* An object with a member for each counter. */
static void print_by_counter(const char *opening, const struct row *row,
			     struct cell (*get)(const struct row *, const char *, uint64_t))
{
	bool is_first = true;
	const char *name;
	uint64_t value;

	fputs(opening, stdout);
	for (size_t i = 0; (name = rtally_record_counter(row->counts, i, &value)); i++)
		print_member(&is_first, name, get(row, name, value));
	putchar('}');
}

static void print_row(const struct row *row, const struct section *section,
		      const struct stat_options *options)
{
	bool is_first = true;

	putchar('{');
	for (const struct column *column = section->columns; column->get; column++) {
		if (column->key)
			print_member(&is_first, column->key, column->get(row, column));
	}
	if (section->has_counters) {
		print_by_counter(",\"counters\":{", row, value_of);
		if (options->interval)
			print_by_counter(",\"rates\":{", row, rate_of);
		if (options->explain)
			print_by_counter(",\"meanings\":{", row, meaning_of);
	}
	putchar('}');
}

int print_json(const struct samples *samples, const struct stat_options *options)
{
	__fsetlocking(stdout, FSETLOCKING_BYCALLER);
	printf("{\"version\":%d", FORMAT_VERSION);
	if (options->interval)
		printf(",\"seconds\":%.9f", samples_seconds(samples));
	for (const struct section *section = options->subject->sections; section->key; section++) {
		struct rows rows = { 0 };

		rows_add_objects(&rows, samples, section->kind, options->pid);
		if (rows.failed) {
			free(rows.items);
			return fail("out of memory");
		}
		printf(",\"%s\":[", section->key);
		for (size_t i = 0; i < rows.count; i++) {
			if (i)
				putchar(',');
			print_row(&rows.items[i], section, options);
		}
		putchar(']');
		free(rows.items);
	}
	puts("}");
	return EXIT_SUCCESS;
}

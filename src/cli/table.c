/* A table with aligned columns, for a terminal. */
#include "cli/table.h"

#include <assert.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/message.h"
#include "cli/text.h"

#define MAX_CELL 8192
#define GAP 2

static bool reserve_cell(struct table *table)
{
	if (table->capacity - table->size >= MAX_CELL)
		return true;

	size_t capacity = 2 * (table->capacity + MAX_CELL);
	char *cells = realloc(table->cells, capacity);

	if (!cells)
		return false;
	table->cells = cells;
	table->capacity = capacity;
	return true;
}

void table_add_cell(struct table *table, const char *format, ...)
{
	va_list arguments;

	if (table->failed || !reserve_cell(table)) {
		table->failed = true;
		return;
	}

	char *cell = table->cells + table->size;
	size_t *widest = &table->columns[table->cell_count++ % table->column_count].width;

	va_start(arguments, format);
	vsnprintf(cell, MAX_CELL, format, arguments);
	va_end(arguments);
	table->size += strlen(cell) + 1;

	size_t width = text_width(cell);

	if (width > *widest)
		*widest = width;
}

void table_add_column(struct table *table, const char *title, enum table_align align)
{
	assert(table->column_count < TABLE_MAX_COLUMNS);
	table->columns[table->column_count++].align = align;
	table_add_cell(table, "%s", title);
}

static void print_cells(const struct table *table, FILE *out)
{
	const char *cell = table->cells;
	size_t spaces = 0; /* owed, and written only if text follows */

	for (size_t i = 0; i < table->cell_count; i++, cell += strlen(cell) + 1) {
		size_t column = i % table->column_count;
		size_t padding = table->columns[column].width - text_width(cell);
		bool pad_first = table->columns[column].align == TABLE_RIGHT;

		spaces += pad_first ? padding : 0;
		if (cell[0]) {
			fprintf(out, "%*s", (int)spaces, "");
			text_print_terminal(out, cell);
			spaces = 0;
		}
		spaces += GAP + (pad_first ? 0 : padding);
		if (column == table->column_count - 1) {
			putc('\n', out);
			spaces = 0;
		}
	}
}

int table_finish(struct table *table, FILE *out)
{
	bool failed = table->failed;

	if (!failed)
		print_cells(table, out);
	free(table->cells);
	*table = (struct table){ 0 };
	return failed ? fail("out of memory") : EXIT_SUCCESS;
}

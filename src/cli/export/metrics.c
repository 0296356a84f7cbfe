/* Writes Prometheus's text format. */
#include "cli/export/metrics.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/utf8.h"

/* All the samples of one name. */
struct family {
	struct family *next;
	unsigned long labels_serial; /* of the last sample */
	FILE *stream;
	char *text;
	size_t size;
	char name[];
};

/* One invalid byte would lose the whole scrape. Spelling it out keeps different names apart. */
static void print_label_text(FILE *out, const char *text)
{
	for (size_t size; *text; text += size) {
		uint32_t code = utf8_decode(text, &size);

		if (code == '\n')
			fputs("\\n", out);
		else if (code == '"' || code == '\\')
			fprintf(out, "\\%c", *text);
		else if (code == UTF8_INVALID || code < ' ' || code == 0x7f)
			fprintf(out, "\\\\x%02x", (uint8_t)*text);
		else
			fwrite(text, 1, size, out);
	}
}

void metrics_set_labels(struct metrics *metrics, const struct label *labels)
{
	char separator = '{';
	size_t size;
	FILE *out;

	free(metrics->labels);
	metrics->labels = NULL;
	metrics->labels_serial++;
	out = open_memstream(&metrics->labels, &size);
	if (!out) {
		metrics->failed = true;
		return;
	}
	for (const struct label *label = labels; label->name; label++) {
		if (!label->text && !label->has_number)
			continue;
		fprintf(out, "%c%s=\"", separator, label->name);
		if (label->text)
			print_label_text(out, label->text);
		else
			fprintf(out, "%" PRIu64, label->number);
		putc('"', out);
		separator = ',';
	}
	if (separator == ',')
		putc('}', out);
	metrics->failed |= fclose(out) != 0;
}

static struct family *create_family(const char *name, const char *help)
{
	size_t size = strlen(name) + 1;
	struct family *family = calloc(1, sizeof(*family) + size);
	const char *suffix = strrchr(name, '_');

	if (!family)
		return NULL;
	memcpy(family->name, name, size);
	family->stream = open_memstream(&family->text, &family->size);
	if (!family->stream) {
		free(family);
		return NULL;
	}
	fprintf(family->stream, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		suffix && !strcmp(suffix, "_total") ? "counter" : "gauge");
	return family;
}

static struct family *find_family(struct metrics *metrics, const char *name, const char *help)
{
	struct family **link = &metrics->families;

	/* One port's counters come in the same order as the last one's. */
	if (metrics->last_used && metrics->last_used->next &&
	    !strcmp(metrics->last_used->next->name, name))
		link = &metrics->last_used->next;
	while (*link && strcmp((*link)->name, name) != 0)
		link = &(*link)->next;
	if (!*link)
		*link = create_family(name, help);
	metrics->failed |= !*link;
	metrics->last_used = *link;
	return *link;
}

bool metrics_add(struct metrics *metrics, const char *name, const char *help, const char *format,
		 ...)
{
	struct family *family = find_family(metrics, name, help);
	va_list arguments;

	if (metrics->failed)
		return true;
	if (family->labels_serial == metrics->labels_serial)
		return false;
	family->labels_serial = metrics->labels_serial;
	fputs(name, family->stream);
	fputs(metrics->labels, family->stream);
	putc(' ', family->stream);
	va_start(arguments, format);
	vfprintf(family->stream, format, arguments);
	va_end(arguments);
	putc('\n', family->stream);
	return true;
}

bool is_plain_name(const char *name)
{
	while ((*name >= 'a' && *name <= 'z') || (*name >= '0' && *name <= '9') || *name == '_')
		name++;
	return !*name;
}

/* FNV-1a */
static uint32_t hash_name(const char *name)
{
	uint32_t hash = 2166136261U;

	for (; *name; name++)
		hash = (hash ^ (uint8_t)*name) * 16777619U;
	return hash;
}

void metrics_add_counter(struct metrics *metrics, const char *prefix, const char *name,
			 const char *help, uint64_t value)
{
	char plain[NAME_MAX + 1], metric[2 * NAME_MAX];
	const char *rest = name;
	size_t length = 0;

	for (size_t size; *rest && length < NAME_MAX; rest += size) {
		uint32_t code = utf8_decode(rest, &size);

		plain[length++] = code < 0x80 && isalnum(code) ? tolower(code) : '_';
	}
	plain[length] = '\0';

	snprintf(metric, sizeof(metric), "%s%s_total", prefix, plain);
	if (metrics_add(metrics, metric, help, "%" PRIu64, value))
		return;
	/* Two counters came out under one name, and a series may appear only once. */
	snprintf(metric, sizeof(metric), "%s%s_%08" PRIx32 "_total", prefix, plain,
		 hash_name(name));
	metrics_add(metrics, metric, help, "%" PRIu64, value);
}

char *metrics_finish(struct metrics *metrics, size_t *size)
{
	char *text = NULL;
	FILE *out = open_memstream(&text, size);
	bool failed = metrics->failed || !out;

	for (struct family *family = metrics->families, *next; family; family = next) {
		next = family->next;
		failed |= ferror(family->stream) != 0;
		failed |= fclose(family->stream) != 0;
		if (!failed)
			failed = fwrite(family->text, 1, family->size, out) != family->size;
		free(family->text);
		free(family);
	}
	if (out)
		failed |= fclose(out) != 0;
	free(metrics->labels);
	*metrics = (struct metrics){ 0 };
	if (!failed)
		return text;
	free(text);
	return NULL;
}

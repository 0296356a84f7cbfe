/* Reads a file of rules in UTF-8 or UTF-16, with any kind of line end. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "lib/error.h"
#include "lib/rules/rules.h"
#include "lib/utf8.h"

enum encoding {
	ENCODING_BYTES,
	ENCODING_UTF16_LE,
	ENCODING_UTF16_BE,
};

struct reader {
	FILE *file;
	enum encoding encoding;
	int first_bytes[2]; /* a pipe cannot be rewound once they have shown the encoding */
	size_t first_bytes_used;
	bool after_return;
	bool at_end;
};

/* Without a byte-order mark, UTF-16 shows in the zero half of its first character. */
static void detect_encoding(struct reader *reader)
{
	int first = reader->first_bytes[0] = getc(reader->file);
	int second = reader->first_bytes[1] = first == EOF ? EOF : getc(reader->file);

	if ((first == 0xff && second == 0xfe) || (first > 0 && second == 0))
		reader->encoding = ENCODING_UTF16_LE;
	else if ((first == 0xfe && second == 0xff) || (first == 0 && second > 0))
		reader->encoding = ENCODING_UTF16_BE;
}

static int next_byte(struct reader *reader)
{
	if (reader->first_bytes_used < 2)
		return reader->first_bytes[reader->first_bytes_used++];
	return getc_unlocked(reader->file);
}

static int next_utf16_unit(struct reader *reader)
{
	int first = next_byte(reader);

	if (first == EOF)
		return EOF;

	int second = next_byte(reader);

	if (second == EOF)
		return UTF8_REPLACEMENT;
	return reader->encoding == ENCODING_UTF16_LE ? second << 8 | first : first << 8 | second;
}

/* A byte, a character of UTF-16 or EOF. Half a surrogate pair becomes 0, which is not text. */
static int next_code(struct reader *reader)
{
	if (reader->encoding == ENCODING_BYTES)
		return next_byte(reader);

	int high = next_utf16_unit(reader);

	if (high < 0xd800 || high > 0xdfff)
		return high;

	int low = next_utf16_unit(reader);

	if (high > 0xdbff || low < 0xdc00 || low > 0xdfff)
		return 0;
	return 0x10000 + ((high - 0xd800) << 10 | (low - 0xdc00));
}

/* `text` has room for a character more than the longest line. */
static int read_line(struct reader *reader, char *text)
{
	size_t length = 0;
	int code = next_code(reader);

	if (code == '\n' && reader->after_return)
		code = next_code(reader);
	for (; code != EOF && code != '\n' && code != '\r'; code = next_code(reader)) {
		if (code == 0)
			return error_set(EINVAL, "this is not text in UTF-8 or UTF-16");
		if (reader->encoding == ENCODING_BYTES)
			text[length++] = (char)code;
		else
			length += utf8_encode(code, text + length);
		if (length > RTALLY_MAX_LINE)
			return refuse_long_line();
	}
	text[length] = '\0';
	reader->after_return = code == '\r';
	reader->at_end = code == EOF;
	return 0;
}

static int add_line(struct rtally_rules *rules, const char *text)
{
	struct rule_line line;
	int err = rule_line_split(text, &line);

	if (err || (!line.name && !line.words[0]))
		return err;
	return rules_append(rules, &line);
}

static int refuse_file(const char *name)
{
	int err = errno;

	return error_set(err, "cannot read the rules in %s: %s", name, strerror(err));
}

static int read_rules(struct rtally_rules *rules, FILE *file, const char *name)
{
	struct reader reader = { .file = file };
	char text[RTALLY_MAX_LINE + 4];

	detect_encoding(&reader);
	for (size_t number = 1; !reader.at_end; number++) {
		int err = read_line(&reader, text);

		if (ferror(file))
			return refuse_file(name);
		if (!err)
			err = add_line(rules, text);
		if (err)
			return error_set(err, "%s, line %zu: %s", name, number, rtally_error());
	}
	return 0;
}

int rtally_rules_load(struct rtally_rules *rules, const char *path)
{
	bool is_stdin = strcmp(path, "-") == 0;
	FILE *file = is_stdin ? stdin : fopen(path, "re");
	size_t count = rules->count;

	if (!file)
		return refuse_file(path);

	int err = read_rules(rules, file, is_stdin ? "standard input" : path);

	if (err)
		rules_truncate(rules, count);
	if (!is_stdin)
		fclose(file);
	return err;
}

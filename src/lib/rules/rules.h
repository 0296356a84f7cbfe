/* The list of rules, as the rest of the library sees it. */
#pragma once

#include "lib/rules/rule.h"

struct rtally_rules {
	struct rule **items;
	size_t count;
	size_t capacity;
};

int rules_append(struct rtally_rules *rules, const struct rule_line *line);

/* Drops all but the first `count` rules. */
void rules_truncate(struct rtally_rules *rules, size_t count);

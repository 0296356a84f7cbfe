/* An array of rules that grows. */
#pragma once

#include "nic/engine/classify/rule.h"

struct rule_array {
	unsigned int width;
	struct rule *rules;
	size_t count;
	size_t capacity;
};

static inline struct rule *rule_array_at(const struct rule_array *array, size_t index)
{
	return rule_at(array->rules, index, array->width);
}

int rule_array_reserve(struct rule_array *array, size_t capacity);

/* Returns the copy, or NULL when out of memory. */
struct rule *rule_array_add(struct rule_array *array, const struct rule *rule);

void rule_array_clear(struct rule_array *array);

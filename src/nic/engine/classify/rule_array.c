#include "nic/engine/classify/rule_array.h"

#include <errno.h>
#include <stdlib.h>

int rule_array_reserve(struct rule_array *array, size_t capacity)
{
	if (capacity <= array->capacity)
		return 0;

	struct rule *rules = realloc(array->rules, capacity * rule_size(array->width));

	if (!rules)
		return ENOMEM;
	array->rules = rules;
	array->capacity = capacity;
	return 0;
}

struct rule *rule_array_add(struct rule_array *array, const struct rule *rule)
{
	if (array->count == array->capacity && rule_array_reserve(array, 2 * array->count + 1))
		return NULL;
	return memcpy(rule_array_at(array, array->count++), rule, rule_size(array->width));
}

void rule_array_clear(struct rule_array *array)
{
	free(array->rules);
	*array = (struct rule_array){ .width = array->width };
}

/* Reads the value of one field. */
#pragma once

#include "lib/rules/words.h"

/* The layer's IP version must be set already. The text is cut up on the way. */
int value_parse(const struct field *field, enum layer_id layer, char *text,
		struct pattern *pattern);

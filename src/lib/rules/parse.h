/* Turns a rule's words into a pattern. */
#pragma once

#include "lib/rules/match.h"

/* The words are those of struct rule_line. Equal patterns come out equal byte for byte. */
int pattern_parse(const char *words, struct pattern *pattern);

/* Writes users' text so that it stays text. Input is UTF-8, and may be invalid. */
#pragma once

#include <stddef.h>
#include <stdio.h>

/* Control characters, direction overrides and invalid bytes appear as \xNN. */
void text_print_terminal(FILE *out, const char *text);

/* The columns that text_print_terminal() takes up. */
size_t text_width(const char *text);

/* A JSON string, with its quotes. Invalid bytes become U+FFFD. */
void text_print_json(FILE *out, const char *text);

/* A CSV field. One that a spreadsheet would take for a formula gets an apostrophe in front. */
void text_print_csv(FILE *out, const char *text);

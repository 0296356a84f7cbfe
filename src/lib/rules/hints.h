/* Explains a word that the parser does not know. */
#pragma once

/* Both return EINVAL. */
int refuse_type(const char *word);
int refuse_field(const char *word);

/* A line to append to an error if the word is tcpdump's, or else "". */
const char *hint_for_tcpdump(const char *word);

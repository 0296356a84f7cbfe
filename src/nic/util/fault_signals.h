/*
 * Sharing SIGSEGV and SIGBUS with the program. The kernel runs our handler, with the program's
 * flags and mask, and whatever is not a guarded access gets the action that the program chose.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Installs the handler, once and for good. */
void fault_signals_take(void);

/* sigaction() as the program should see it. False, with nothing done, if `number` is not taken. */
bool fault_signals_exchange(int number, const struct sigaction *action, struct sigaction *previous);

/* Starting a command under the software NIC. Failures are reported. */
#pragma once

/* Adds the NIC's library to the environment. Returns an exit status. */
int preload_nic(void);

/* Says so if the dynamic loader will not preload anything into this command. */
void warn_if_unreachable(const char *command);

/* Runs a command, passing signals on to it, and returns its wait() status. */
int launch(char **command);

/* The exit status for a wait() status. If a signal ended the command, it ends this process too. */
int pass_on_status(int wait_status);

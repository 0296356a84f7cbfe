/* The QP state machine: which attributes each transition needs, and which it allows. */
#pragma once

#include <infiniband/verbs.h>

/* EINVAL, with the reason logged, unless Linux would allow it. */
int qp_check_transition(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to,
			unsigned int mask);

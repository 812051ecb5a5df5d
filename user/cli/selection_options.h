/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* --from, --to, --around-fault, --pid, --rank, --gpu and --kernel */
#ifndef GPUTRACE_CLI_SELECTION_OPTIONS_H
#define GPUTRACE_CLI_SELECTION_OPTIONS_H

#include <argp.h>

#include "model/selection.h"

/* A child parser, whose input is a struct selection that starts as zeros. */
extern const struct argp selection_argp;

#endif

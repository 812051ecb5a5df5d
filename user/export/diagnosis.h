/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Incidents and job steps, for people and as JSON. */
#ifndef GPUTRACE_EXPORT_DIAGNOSIS_H
#define GPUTRACE_EXPORT_DIAGNOSIS_H

#include "diagnose/job.h"

/* These append lines that cannot steer a terminal. */

/* One line, of what needs no stack: where it happened, and in which kernel. */
void text_add_headline(GString *out, const struct incident *incident);
void text_add_incident(GString *out, const struct incident *incident, bool verbose);
void text_add_diagnosis(GString *out, GPtrArray *incidents, GPtrArray *steps, bool verbose);

/* Free it with g_free(). */
char *diagnosis_json(GPtrArray *incidents, GPtrArray *steps);

#endif

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the driver's alarms add to a scene, and what they mean by themselves. */
#ifndef GPUTRACE_DIAGNOSE_ALARM_H
#define GPUTRACE_DIAGNOSE_ALARM_H

#include "diagnose/describe.h"

#define ECC_NOTE \
	"the driver reports an ECC error that could not be corrected; tell the node's administrator"

/* The reason of the scene that @alarm would begin, or 0 if it only adds to one. */
u32 alarm_reason(const struct record_alarm *alarm);
/* Whether it tells of the same trouble as @scene. */
bool alarm_belongs_to(const struct scene *scene, const struct record_alarm *alarm);
/* Whether it has not, or not yet, led to a reset. */
bool alarm_is_only_timeout(const struct scene *scene);
void alarm_add(struct scene *scene, const struct record_alarm *alarm);

/* Whether @fuller, the runtime's snapshot, is of the fault that only the driver told @scene of. */
bool alarm_is_superseded(const struct scene *scene, const struct scene *fuller);
/* Tells @scene of a hardware error on its GPU that @other, which came just before it, knows of. */
void alarm_share_hardware(struct scene *scene, const struct scene *other);

/* Adds the driver's account to the diagnosis of a fault. @is_good: the trace calls the page usable.
 */
void alarm_describe_fault(const struct inquiry *inquiry, bool is_good);
void diagnose_reset(const struct inquiry *inquiry);

#endif

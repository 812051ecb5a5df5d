/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Values for the documents that are built with json-c. What is empty or unknown gives null. */
#ifndef GPUTRACE_EXPORT_JSON_TREE_H
#define GPUTRACE_EXPORT_JSON_TREE_H

#include <json.h>

#include "diagnose/incident.h"

#define put(object, key, value) json_object_object_add(object, key, value)

json_object *json_of_text(const char *bytes);
json_object *json_of_nonzero(u64 value);
json_object *json_of_address(u64 value);
json_object *json_of_stack(const struct site *site);

#endif

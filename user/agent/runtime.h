/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The runtime in this process: its exports, and the tables of functions behind them. */
#ifndef GPUTRACE_AGENT_RUNTIME_H
#define GPUTRACE_AGENT_RUNTIME_H

#include "types.h"

#define STATUS_SUCCESS		   0
#define STATUS_ERROR		   0x1000
#define STATUS_INVALID_CODE_OBJECT 0x1010

struct table_version {
	u32 major;
	u32 bytes;
	u32 step;
	u32 reserved;
};

/* The start of HsaApiTable */
struct api_tables {
	struct table_version version;
	struct table_version *core;
	struct table_version *extensions;
};

/* The rest are for use between these two. */
void runtime_open(const struct api_tables *tables);
void runtime_close(void);

/* From the runtime or a library that it needs. NULL if there is none. */
void *runtime_symbol(const char *name);

/* What now serves the export @name, or NULL. Calling it bypasses any later wrapper. */
void *runtime_function(const char *name);

/*
 * Sends calls of the export @name to @wrapper, and stores in @next what served them. If its slot is
 * in doubt, reports a gap that costs @feature. -ENOENT if this runtime has no such function.
 */
int runtime_wrap(const char *name, void *wrapper, void *next, const char *feature);

#endif

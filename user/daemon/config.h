/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The daemon's settings: defaults, then an INI file, then options of the same names. */
#ifndef GPUTRACE_DAEMON_CONFIG_H
#define GPUTRACE_DAEMON_CONFIG_H

#include "capture/decoder.h"

#define CONFIG_PATH "/etc/gputrace/gputraced.conf"

struct config {
	/* A change of these restarts the capture. */
	char *state_dir;	  /* /var/lib/gputrace */
	char *socket;		  /* CONTROL_SOCKET */
	char *cgroup;		  /* NULL, for the whole node */
	enum level level;	  /* faults */
	enum stack_choice stacks; /* memory */
	u64 ring_size;		  /* 16M */
	u64 keep;		  /* of the flight recorder: 64M */

	char *listen;	       /* ADDR:PORT, 127.0.0.1:9464; NULL for "none" */
	u64 hang_timeout;      /* 5m; 0 for "never". Times are in nanoseconds. */
	u64 keep_age;	       /* 1h */
	u64 incident_history;  /* of events, in an incident's trace: 10s */
	u64 incident_size;     /* of all incidents together: 1G */
	u64 incident_age;      /* 30d */
	u64 incidents_per_job; /* of each kind: 8 */
	bool job_labels;       /* in the metrics: yes */
	char *container_logs;  /* where the kubelet names its containers: /var/log/containers */
};

/* What the command line says, which outlasts a reload */
struct config_source;

/* argp ends the program on a usage error, and after --help or --version. */
struct config_source *config_parse_options(int argc, char **argv);
/* Whether --check asks only for the file to be read. */
bool config_only_check(const struct config_source *source);

/* Reads the file afresh. On failure, says which line and key are wrong, and leaves @config empty.
 */
int config_load(const struct config_source *source, struct config *config);
void config_clear(struct config *config);

bool config_needs_restart(const struct config *old, const struct config *new);

#endif

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdio.h>
#include <string.h>

#include "lib/logs.h"

GPtrArray *new_list(void)
{
	return g_ptr_array_new_with_free_func(incident_free);
}

int read_pipe(const char *command, GPtrArray *incidents)
{
	FILE *pipe = popen(g_strconcat("cd \"$TOP/tests/logs\" && ", command, NULL), "r");
	struct input input;
	int err = input_open(&input, fileno(pipe)) ?: log_read(&input, command, incidents);

	pclose(pipe);
	return err;
}

GPtrArray *from_command(const char *command)
{
	GPtrArray *incidents = new_list();

	if (read_pipe(command, incidents))
		g_error("cannot read the output of %s", command);
	return incidents;
}

GPtrArray *from_text(const char *text)
{
	return from_command(g_strconcat("printf %s ", g_shell_quote(text), NULL));
}

struct incident *nth(GPtrArray *incidents, u32 index)
{
	if (index >= incidents->len)
		g_error("there are only %u incidents", incidents->len);
	return incidents->pdata[index];
}

struct fact fact(const struct incident *incident, const char *key)
{
	for (u32 i = 0; i < incident->facts->len; i++) {
		struct fact *found = incident->facts->pdata[i];

		if (!strcmp(found->key, key))
			return (struct fact){ key, found->value, found->meaning ?: "" };
	}
	return (struct fact){ key, "", "" };
}

int count_notes(GPtrArray *incidents, const char *part)
{
	int count = 0;

	for (u32 i = 0; i < incidents->len; i++)
		for (u32 j = 0; j < nth(incidents, i)->notes->len; j++)
			count += !!strstr(nth(incidents, i)->notes->pdata[j], part);
	return count;
}

struct incident *add_traced(GPtrArray *incidents, s64 rank, s64 pid)
{
	struct incident *incident = incident_new(INCIDENT_VM_FAULT);

	incident->cause = CAUSE_USE_AFTER_FREE;
	incident->confidence = CONFIDENCE_CERTAIN;
	incident->has_address = true;
	incident->address = PAGE;
	incident->rank = rank;
	incident->pid = pid;
	incident->kfd_node = 3;
	incident->pci = g_strdup("0000:c1:00.0");
	incident->host = g_strdup("n7.example.org");
	g_ptr_array_add(incidents, incident);
	return incident;
}

/* Matches @text to the trace of rank 4, pid 500. */
GPtrArray *beside_trace(const char *text)
{
	GPtrArray *incidents = new_list();

	add_traced(incidents, 4, 500);
	log_match(incidents, from_text(text));
	return incidents;
}

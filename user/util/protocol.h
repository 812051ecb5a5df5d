/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The daemon's control socket, a Unix stream. A client sends one line of JSON, and gets one back,
 * which is {"error": TEXT} or the answer below. The peer's uid decides what that covers.
 *
 * {"command": "incidents", "job": TEXT}, whose job is optional
 *	{"incidents": [SUMMARY...]}, earliest first
 * {"command": "file", "id": TEXT, "extension": "txt", "json", "bin" or "pftrace"}
 *	{"bytes": N}, and then that many
 * {"command": "dump", "last_ns": N, "next_ns": N, "pid": N, "job": TEXT}, each optional
 *	{"processes": N}, and then, once next_ns have passed, a trace up to the end of the stream
 * {"command": "top"}
 *	{"host", "level", "time_ns", "gpus": [GPU...], "processes": [PROCESS...], "incidents":
 *[SUMMARY...]}
 *
 * SUMMARY: id, realtime_ns, kind, cause, confidence, verdict, gpu, pid, process, kernel, uid, user,
 *	job, rank, pod, namespace, container, and files, a list of the extensions that were saved.
 * GPU: gpu, pci, arch, vram_bytes, buffer_bytes, dispatches, faults, stalled_queues.
 * PROCESS: pid, process, user, job, rank, pod, namespace, container, level, buffer_bytes,
 *dispatches, and queues, a list of gpu, engine ("aql" or "sdma"), pending (packets; bytes on SDMA),
 *stalled_ns.
 *
 * Counts are running totals, a gpu is an index, text is valid UTF-8, and what is unknown is null.
 */
#ifndef GPUTRACE_UTIL_PROTOCOL_H
#define GPUTRACE_UTIL_PROTOCOL_H

#include "types.h"

#define CONTROL_SOCKET	  "/run/gputrace/control"
#define REQUEST_BYTES_MAX 4096
#define DUMP_NEXT_MAX_NS  (600 * NSEC_PER_SEC)

#endif

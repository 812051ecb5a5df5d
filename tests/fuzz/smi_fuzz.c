// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An SMI descriptor's text, after a byte that says whether a process or the recorder opened it. */
#include <unistd.h>

#include "capture/driver.h"
#include "capture/smi.h"
#include "fuzz/fuzz.h"
#include "fuzz/recorder.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct blob text = { data, size };
	bool is_own = take_byte(&text) & 1;
	struct process *process = recorder_start((struct source){ 0 },
						 (struct decoder_options){ .whole_node = !is_own });
	struct smi *smi = smi_new(smi_sights(), is_own ? process : NULL);
	int fd = file_of(text);

	process_announce(process, false);
	driver_start(process->decoder, NULL);
	smi_add(smi, FIRST_GPU, fd);
	while (lseek(fd, 0, SEEK_CUR) < text.size) {
		smi_read(smi, process->decoder);
		recorder_time += NSEC_PER_SEC;
		decoder_advance(process->decoder, recorder_time);
	}
	smi_close(smi);
	recorder_finish(process, 0);
	return 0;
}

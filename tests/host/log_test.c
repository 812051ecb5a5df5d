// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Reading faults from logs. The logs are in tests/logs. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

#include "lib/harness.h"
#include "lib/logs.h"

/* A line for each incident, as in the .expected files */
static char *describe(GPtrArray *incidents)
{
	GString *out = g_string_new(NULL);

	for (u32 i = 0; i < incidents->len; i++) {
		const struct incident *incident = nth(incidents, i);

		g_string_append_printf(out, "%lld: %s, %s, count %llu, rank %lld", incident->line,
				       incident_kind_name(incident->kind),
				       incident->title ?: cause_name(incident->cause),
				       incident->count, incident->rank);
		for (u32 j = 0; j < incident->facts->len; j++) {
			const struct fact *each = incident->facts->pdata[j];

			g_string_append_printf(out, "; %s=%s", each->key, each->value);
		}
		g_string_append_c(out, '\n');
	}
	return out->str;
}

/* Whether both logs still give what is expected after @filter */
static bool survives(const char *filter)
{
	static const char *const names[] = { "job", "kernel" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		char *expected = run("sed 1d \"$TOP/tests/logs/%s.expected\"", names[i]).out;
		char *got = describe(
			from_command(g_strdup_printf("cat %s.log | %s", names[i], filter)));

		if (!*expected || strcmp(expected, got) != 0) {
			fprintf(stderr, "# %s.log through %s gave:\n%s", names[i], filter, got);
			return false;
		}
	}
	return true;
}

static bool is_refused(const char *command, const char *message)
{
	int errors = open("errors", O_WRONLY | O_CREAT | O_TRUNC, 0600);
	int saved = dup(STDERR_FILENO);
	int err;

	if (errors < 0 || saved < 0)
		return false;
	dup2(errors, STDERR_FILENO);
	err = read_pipe(command, new_list());
	dup2(saved, STDERR_FILENO);
	return err < 0 && contains(run("cat errors").out, message);
}

TEST(every_shape)
{
	EXPECT_TRUE(survives("cat"));
}

TEST(members_and_meanings)
{
	GPtrArray *job = from_command("cat job.log"), *kernel = from_command("cat kernel.log");
	struct incident *null = nth(job, 0), *copy = nth(kernel, 1), *all_ones = nth(kernel, 2);

	EXPECT_EQ(CONFIDENCE_LIKELY, null->confidence);
	EXPECT_STREQ("n7", null->host);
	EXPECT_EQ(1, null->hip_device);
	EXPECT_EQ(5, null->kfd_node);
	EXPECT_EQ(NOT_KNOWN, null->gpu);
	ASSERT_EQ(1, null->candidates->len);
	EXPECT_STREQ(fact(null, "kernel").value,
		     ((struct candidate *)null->candidates->pdata[0])->kernel);
	EXPECT_EQ(PAGE, nth(job, 1)->address);
	EXPECT_EQ(CONFIDENCE_UNKNOWN, nth(job, 1)->confidence);
	EXPECT_TRUE(contains(fact(nth(job, 1), "reason").meaning, "was a write"));
	EXPECT_EQ(1, count_notes(job, "gputrace record --level faults"));

	EXPECT_STREQ("0000:c5:00.0", copy->pci);
	EXPECT_STREQ("Web Content", copy->process);
	EXPECT_EQ(612, copy->pid);
	EXPECT_STREQ("a copy engine", fact(copy, "client").meaning);
	EXPECT_TRUE(contains(fact(copy, "status").meaning, "a write"));
	EXPECT_TRUE(contains(fact(all_ones, "status").meaning, "says nothing"));
	EXPECT_STREQ("", fact(all_ones, "rw").meaning);
}

TEST(however_it_was_saved)
{
	static const char *const filters[] = {
		"sed 's/$/\\r/'",
		"tr '\\n' '\\r'",
		"head -c -1",
		"sed '1s/^/\\xef\\xbb\\xbf/'",
		"sed 's/$/\\r/' | iconv -t UTF-16",
		"iconv -t UTF-16BE",
		"gzip",
		"iconv -t UTF-16 | gzip",
		"split -l 3 --filter=gzip",
		"gzip; head -c 100000 /dev/zero",
		"sed 's/^/\\x1b[1;31m/; s/fault/\\x1b[01m\\x1b[Kfault\\x1b(B\\x1b[m/'",
		"sed 's/^/\\xff\\x00/; s/ by / \\xc0by\\x00 /'",
		"sed 's/ /\\xc2\\xa0/g'",
		"sed 's/^/ 45%|###  | 9\\/20\\r/'",
		"sed 's/^/[INFO] /'",
		"sed -E 's/\\t/\\\\t/g; s/</\\\\u003c/g; s/.*/{\"log\":\"\\\\u001b[0m&\\\\n\"}/'",
	};

	for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
		EXPECT_TRUE(survives(filters[i]));
}

TEST(utf16_keeps_every_letter)
{
	static const char *const encoders[] = {
		"iconv -f UTF-8 -t UTF-16",
		"iconv -f UTF-8 -t UTF-16 | gzip",
		"(printf '\\376\\377'; iconv -f UTF-8 -t UTF-16BE)",
		/* Half a surrogate pair, a hole, and half a unit at the end */
		"(printf '\\377\\376\\0\\330\\0\\0'; iconv -f UTF-8 -t UTF-16LE; printf x)",
	};

	/* At one of these sizes, a block ends inside the surrogate pair. */
	for (int size = 32746; size < 32752; size++) {
		for (size_t i = 0; i < ARRAY_SIZE(encoders); i++) {
			GPtrArray *incidents = from_command(g_strdup_printf(
				"printf '%%0%dd\\nKernel Name: ядро𝛼\\n" TRAP "' 0 | %s", size,
				encoders[i]));

			EXPECT_STREQ("ядро𝛼", fact(nth(incidents, 0), "kernel").value);
		}
	}
}

TEST(holes_are_harmless)
{
	EXPECT_TRUE(survives("(head -c 100001 /dev/zero; sed 's/fault/fa\\x00\\x00\\x00ult/')"));
}

TEST(prefixes)
{
	static const struct {
		const char *text;
		s64 rank;
		const char *host;
		s64 seconds;
	} cases[] = {
		{ " 12: " FAULT, 12, "", 0 },
		{ "[rank6]: " FAULT, 6, "", 0 },
		{ "[1,17]<stderr>:" FAULT, 17, "", 0 },
		{ "2: \r 10%|# |\r 20%|## |" FAULT, 2, "", 0 },
		{ "Epoch 3: 20%" FAULT, NOT_KNOWN, "", 0 },
		{ "41:" FAULT, NOT_KNOWN, "", 0 },
		{ "[default1]:" FAULT, NOT_KNOWN, "", 0 },
		{ "2031-01-02T03:04:05.5Z stderr F 8: " FAULT, 8, "", 1925089445 },
		{ "2031-01-02 03:04:05 " FAULT, NOT_KNOWN, "", 0 },
		{ BLOCK("2031-01-02T04:04:05+0100 n7 kernel: ", 5), NOT_KNOWN, "n7", 1925089445 },
		{ BLOCK("Mär  2 03:04:05 n7 kernel: [ 12.000001] ", 5), NOT_KNOWN, "n7", 0 },
		{ BLOCK("n8: [Do Mär  2 03:04:05 2031] ", 5), NOT_KNOWN, "n8", 0 },
		{ BLOCK("3: ", 5), NOT_KNOWN, "", 0 },
		{ "{\"_HOSTNAME\":\"n9\",\"__REALTIME_TIMESTAMP\":\"1925089445000000\",\"MESSAGE\":"
		  "\"Memory access fault by GPU node-1 on address 0x7e51c0a04000. Reason: Unknown.\"}",
		  NOT_KNOWN, "n9", 1925089445 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		GPtrArray *incidents = from_text(cases[i].text);
		struct incident *incident = nth(incidents, 0);

		EXPECT_EQ(1, incidents->len);
		EXPECT_EQ(PAGE, incident->address);
		EXPECT_EQ(cases[i].rank, incident->rank);
		EXPECT_STREQ(cases[i].host, incident->host ?: "");
		EXPECT_EQ(cases[i].seconds, incident->realtime_ns / (s64)NSEC_PER_SEC);
	}
}

TEST(no_fault)
{
	EXPECT_EQ(-ENODATA, read_pipe("true", new_list()));
	EXPECT_EQ(0, from_text("gputrace: Memory access fault: use after free (certain)\n"
			       "2: gputrace: " FAULT "Kernel Name: axpy\n"
			       "amdgpu 0000:c1:00.0: amdgpu: SMU is initialized successfully!\n")
			     ->len);
}

TEST(headlines)
{
	GPtrArray *incidents = from_text(HEADLINE("0x7e51c0a04000", 500) HEADLINE("0x0", 501));

	EXPECT_EQ(2, incidents->len);
	EXPECT_EQ(PAGE, nth(incidents, 0)->address);
	EXPECT_EQ(500, nth(incidents, 0)->pid);
	EXPECT_STREQ("axpy<1, 2>(int)", incident_culprit(nth(incidents, 0))->kernel);
	EXPECT_EQ(0, count_notes(incidents, "run under"));
	EXPECT_EQ(1, beside_trace(HEADLINE("0x7e51c0a04000", 500) FAULT)->len);
	EXPECT_EQ(2, beside_trace(HEADLINE("0x7e51c0a04000", 501))->len);
	EXPECT_FALSE(nth(from_text("gputrace: Memory access fault at 0x7e5\n"), 0)->has_address);

	incidents = from_text(TRAP "gputrace: Queue error, pid 9\nKernel Name: late\n");
	EXPECT_EQ(1, incidents->len);
	EXPECT_EQ(9, nth(incidents, 0)->pid);
	EXPECT_STREQ("late", fact(nth(incidents, 0), "kernel").value);
}

TEST(headlines_join_their_neighbours)
{
	GPtrArray *incidents = from_text(HIP(0) ROCR(3, 0x10, "(nil)") HEADLINE("0x0", 500)
						 HEADLINE("0x0", 501) ROCR(4, 0x20, "(nil)"));

	ASSERT_EQ(2, incidents->len);
	for (u32 i = 0; i < 2; i++) {
		EXPECT_EQ(3 + i, nth(incidents, i)->kfd_node);
		EXPECT_EQ(500 + i, nth(incidents, i)->pid);
		EXPECT_EQ(1, nth(incidents, i)->count);
	}
}

TEST(a_hang_can_be_taken_back)
{
	GPtrArray *incidents = from_text("1: " HANG(1) "2: " HANG(2) "1: " NO_HANG);

	EXPECT_EQ(1, incidents->len);
	EXPECT_EQ(INCIDENT_HANG, nth(incidents, 0)->kind);
	EXPECT_EQ(2, nth(incidents, 0)->rank);
	EXPECT_EQ(WORK_BARRIER, incident_culprit(nth(incidents, 0))->type);
	EXPECT_EQ(0, from_text(HANG(1) HANG(2) NO_HANG NO_HANG)->len);
	EXPECT_EQ(1, nth(from_text(HANG(1) NO_HANG HANG(1)), 0)->count);
}

TEST(repeats_are_counted)
{
	GPtrArray *incidents = from_text(FAULT BLOCK("", 5) BLOCK("", 5) BLOCK("", 5));

	EXPECT_EQ(1, incidents->len);
	EXPECT_EQ(3, nth(incidents, 0)->count);
	EXPECT_STREQ("rocr_fault, kernel_fault", fact(nth(incidents, 0), "kind").value);
	EXPECT_EQ(5, nth(incidents, 0)->pid);
	EXPECT_EQ(7, nth(from_text("app: message repeated 7 times: [ " FAULT), 0)->count);
}

TEST(different_faults_stay_apart)
{
	EXPECT_EQ(2, from_text("0: " FAULT "1: " FAULT)->len);
	EXPECT_EQ(2, from_text("[default0]:" FAULT "[default1]:" FAULT)->len);
	EXPECT_EQ(2, from_text(ROCR(3, 0x10, "(nil)") ROCR(3, 0x20, "(nil)"))->len);
	EXPECT_EQ(2, from_text(ROCR(3, 0x10, "(nil)") ROCR(4, 0x10, "(nil)"))->len);
	EXPECT_EQ(2, from_text(BLOCK("", 5) BLOCK("", 6))->len);
	EXPECT_EQ(2, from_text(BLOCK("n1: ", 5) BLOCK("n2: ", 5))->len);
	EXPECT_EQ(2, from_text("0: " HIP(0) "1: " ROCR(3, 0x10, "(nil)"))->len);
	EXPECT_EQ(3, from_text(BLOCK("", 5) "0: " FAULT "1: " FAULT)->len);
	EXPECT_EQ(
		2,
		from_text(
			"Memory access fault by GPU node-1 on address (nil). Reason: Unknown." FAULT)
			->len);
}

TEST(unlabelled_ranks)
{
	GPtrArray *incidents =
		from_text(HIP(0) ROCR(3, 0x10, "(nil)") HIP(0) ROCR(4, 0x20, "(nil)"));

	ASSERT_EQ(2, incidents->len);
	for (u32 i = 0; i < 2; i++) {
		EXPECT_EQ(3 + i, nth(incidents, i)->kfd_node);
		EXPECT_EQ(1, nth(incidents, i)->count);
		EXPECT_STREQ("axpy(float*)", fact(nth(incidents, i), "kernel").value);
	}
}

TEST(kernel_names_are_not_guessed)
{
	EXPECT_STREQ("late", fact(nth(from_text(TRAP "Kernel Name: late\n"), 0), "kernel").value);
	EXPECT_EQ(0, nth(from_text("1: Kernel Name: a\n2: " TRAP), 0)->candidates->len);
	EXPECT_EQ(0, nth(from_text("Kernel Name: a\nKernel Name: b\n" TRAP), 0)->candidates->len);
}

TEST(wrapped_or_cut_short)
{
	GPtrArray *incidents = from_command("printf '" FAULT "' | fold -s -w 70");

	EXPECT_EQ(PAGE, nth(incidents, 0)->address);
	incidents =
		from_text("Memory Fault Error [host: n7, GPU index: 0, faulting addr: 0x0,\nbye\n");
	EXPECT_EQ(CAUSE_NULL_POINTER, nth(incidents, 0)->cause);
	incidents = from_command("printf '" BLOCK("", 5) "' | tail -1");
	EXPECT_EQ(PAGE, nth(incidents, 0)->address);
}

TEST(cut_addresses_are_not_believed)
{
	static const char *const texts[] = {
		FAULT,
		BLOCK("[ 12.000001] ", 5),
		"OFFLOAD ERROR: Memory access fault by GPU 9 (agent 0xb0) at virtual address 0x7e51c0a04000. Reasons: Unknown (0)\n",
		"99 us: Memory Fault Error [host: n7, GPU index: 1, faulting addr: 0x7e51c0a04000, kernel: axpy]\n",
	};
	static const char *const cutters[] = { "fold -w ", "fold -s -w ", "cut -c -" };

	for (size_t i = 0; i < ARRAY_SIZE(texts) * ARRAY_SIZE(cutters); i++) {
		for (int width = 56; width < 100; width += 3) {
			GPtrArray *incidents = from_command(g_strdup_printf(
				"printf '%s' | %s%d", texts[i / ARRAY_SIZE(cutters)],
				cutters[i % ARRAY_SIZE(cutters)], width));
			struct incident *incident = nth(incidents, 0);

			EXPECT_EQ(1, incidents->len);
			EXPECT_EQ(CAUSE_UNKNOWN, incident->cause);
			EXPECT_TRUE(incident->has_address ? incident->address == PAGE :
							    count_notes(incidents, "looks cut"));
		}
	}
	EXPECT_EQ(CAUSE_UNKNOWN,
		  nth(from_command("printf '" ECC("(nil)") "' | head -c -12"), 0)->cause);
	EXPECT_FALSE(nth(from_text(ROCR(3, 0x10, "0x7e..")), 0)->has_address);
	EXPECT_EQ(0, count_notes(from_command("cat job.log kernel.log"), "looks cut"));
}

TEST(wrapped_queue_errors)
{
	for (int width = 18; width < 100; width += 5) {
		GPtrArray *incidents =
			from_command(g_strdup_printf("printf '" TRAP "' | fold -s -w %d", width));

		EXPECT_EQ(1, incidents->len);
		EXPECT_EQ(INCIDENT_QUEUE_ERROR, nth(incidents, 0)->kind);
	}
	EXPECT_EQ(1, count_notes(from_text("9 us: Device::callbackQueue abor\n"), "looks cut"));
	EXPECT_EQ(0, from_text("#3 roc::Device::callbackQueue\n")->len);
}

TEST(long_lines)
{
	/* The fault straddles the ends of the blocks and pieces in which a line is read. */
	for (int size = 65536 - 40; size < 300000; size += 65536) {
		GPtrArray *incidents =
			from_command(g_strdup_printf("printf '7: %%0%dd%.*s%%0200000d' 0 0", size,
						     (int)strlen(FAULT) - 1, FAULT));

		EXPECT_EQ(1, incidents->len);
		EXPECT_EQ(1, nth(incidents, 0)->count);
		EXPECT_EQ(7, nth(incidents, 0)->rank);
		EXPECT_EQ(PAGE, nth(incidents, 0)->address);
	}
}

TEST(gzip_of_many_blocks)
{
	GPtrArray *incidents = from_command("(seq 300000; printf '" FAULT "') | gzip -1");

	EXPECT_EQ(300001, nth(incidents, 0)->line);
}

TEST(line_full_of_faults)
{
	GPtrArray *incidents = from_command("yes '" FAULT "' | head -n 10000 | tr -d '\\n'");

	EXPECT_EQ(1, incidents->len);
	/* Every other line of those is empty. */
	EXPECT_EQ(5000, nth(incidents, 0)->count);
}

TEST(memory_is_bounded)
{
	GPtrArray *incidents = from_command(
		"yes 'step 1 loss 0.5' | head -c 100M; head -c 100M /dev/zero | tr '\\0' x; "
		"printf '\\n" BLOCK(
			"",
			5) "'; "
			   "seq -f 'Memory access fault by GPU node-1 on address 0x%.0f000. Reason: Unknown.' 50000");
	struct rusage usage;

	EXPECT_EQ(1000, incidents->len);
	EXPECT_EQ(PAGE, nth(incidents, 0)->address);
	EXPECT_EQ(1, count_notes(incidents, "49001 later fault messages"));
	getrusage(RUSAGE_SELF, &usage);
	EXPECT_MEMORY_LE(usage.ru_maxrss, 32 * 1024);
}

TEST(unreadable_is_an_error)
{
	struct input directory = { .fd = open(".", O_RDONLY) };

	enter_scratch_directory();
	EXPECT_TRUE(is_refused("printf '\\3757zXZ\\0'", "unpack it with xzcat"));
	EXPECT_TRUE(is_refused("printf BZh11AY", "unpack it with bzcat"));
	EXPECT_TRUE(is_refused("printf LPKSHHRH", "journalctl --file"));
	EXPECT_TRUE(is_refused("gzip <job.log | head -c 200", "an incomplete gzip file"));
	EXPECT_TRUE(
		is_refused("gzip <job.log | head -c -8; printf 12345678", "a damaged gzip file"));
	EXPECT_TRUE(is_refused("echo | gzip; echo more", "goes on after"));
	EXPECT_TRUE(is_refused("echo | gzip; seq 20000", "goes on after"));
	EXPECT_TRUE(is_refused("echo text; seq 20000 | gzip", "binary data"));
	EXPECT_EQ(-EISDIR, log_read(&directory, ".", new_list()));
}

TEST(ecc_errors_are_the_hardwares)
{
	static const char *const texts[] = {
		ECC("(nil)"),
		HIP(0) ECC("(nil)"),
		ECC("0x7e51c0a04000") BLOCK("", 5),
		BLOCK("", 5) ECC("0x7e51c0a04000"),
		"HW Exception by GPU node-4 (Agent handle: 0x10) reason :ECC\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		GPtrArray *incidents = from_text(texts[i]);

		EXPECT_EQ(1, incidents->len);
		EXPECT_STREQ("hardware", cause_name(nth(incidents, 0)->cause));
		EXPECT_EQ(0, nth(incidents, 0)->candidates->len);
		EXPECT_EQ(0, count_notes(incidents, "gputrace record"));
	}
}

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* seeds DIRECTORY: writes the fuzzers' first inputs there. */
#include "fuzz/recorder.h"
#include "fuzz/seeds.h"
#include "lib/logs.h"

#define TEXT(literal) g_string_new_len(literal, sizeof(literal) - 1)
#define PID	      G_STRINGIFY(RECORDED_PID)

/* Each loads one of the two pointers that lie before it. */
#define LOAD_CORE	"\x48\x8b\x05\xe9\xff\xff\xff"
#define LOAD_EXTENSIONS "\x48\x8b\x05\xf1\xff\xff\xff"

#define TOP_ANSWER(count)                                                                          \
	"{'host':'n1','level':'faults','time_ns':" count "000000000,'gpus':[{'gpu':0,'pci':'0:c'," \
	"'arch':'gfx90a','vram_bytes':68719476736,'dispatches':" count ",'faults':1}],"            \
	"'processes':[{'pid':10,'process':'\xe6\x97\xa5\\u001b','job':'7','rank':3,'pod':null,"    \
	"'buffer_bytes':4096,'dispatches':" count ",'queues':[{'gpu':0,'engine':'aql',"            \
	"'pending':7,'stalled_ns':90000000000},{'engine':'sdma','pending':2048}]},{'pid':11}],"    \
	"'incidents':[{'id':'a1','realtime_ns':1700000000000000000,'kind':'hang'},{'id':'b2'}]}"

static const char *directory;

GString *new_seed(u8 choice)
{
	return g_string_append_c(g_string_new(NULL), choice);
}

GString *load_file(const char *path)
{
	GError *error = NULL;
	char *bytes;
	size_t size;

	if (!g_file_get_contents(path, &bytes, &size, &error))
		g_error("%s", error->message);
	return g_string_new_len(bytes, size);
}

void save_seed(const char *fuzzer, const GString *seed)
{
	static u32 count;
	char *path = g_strdup_printf("%s/%s/%03u", directory, fuzzer, count++);

	if (g_mkdir_with_parents(g_path_get_dirname(path), 0777) ||
	    !g_file_set_contents_full(path, seed->str, seed->len, G_FILE_SET_CONTENTS_NONE, 0666,
				      NULL))
		g_error("cannot write %s", path);
}

static void save_text(const char *fuzzer, u8 choices, const char *text)
{
	for (u8 choice = 0; choice < choices; choice++)
		save_seed(fuzzer, g_string_append(new_seed(choice), text));
}

static GString *load_built(const char *name)
{
	return load_file(g_build_filename(g_getenv("BUILD"), "tests/fuzz", name, NULL));
}

static void write_code_seeds(void)
{
	save_seed("code_object", load_built("kernels.hsaco"));
	save_seed("library", load_built("stubs-gnu.so"));
	save_seed("library", load_built("stubs-sysv.so"));
	save_seed("agent_stub", TEXT(LOAD_CORE "\xff\x60\x18"));
	save_seed("agent_stub", TEXT(LOAD_EXTENSIONS "\x40\x0f\xb6\xf6\xff\xa0\x08\x01\0\0"));
	save_seed("agent_stub", TEXT(LOAD_CORE "\x48\x8b\x80\x08\x01\0\0\xff\xe0"));
	save_seed("agent_stub",
		  TEXT("\xf3\x0f\x1e\xfa\x48\x8b\x05\xe5\xff\xff\xff\x48\x8b\x40\x20"));
}

static void write_log_seeds(void)
{
	static const char *const logs[] = {
		FAULT HIP(1) SEPARATOR BLOCK("[  12.5] ", 77),
		"3: " ECC("0x7e51c0a04000") "[1,4]<stderr>: " TRAP "Kernel Name: _Z4axpyPf\n",
		HEADLINE("0x7e51c0a04000", 77) FAULT HANG(1) HANG(2) NO_HANG,
		BLOCK("2026-03-01T10:00:00.5+0100 n7 kernel: ", 77)
			BLOCK("Mar  1 10:00:07 n8 kernel: ", 78),
		"Memory critical error by agent node-0 (Agent handle: 0x55d0) on address 0x7000. "
		"Reason: Memory in use.\nHW Exception by GPU node-2 reason :GPU Hang\n",
		"Memory access fault by GPU 1 (agent 0x55d0) at virtual address 0x7000. Reasons: "
		"Page not present\nDevice pointer 0x7000 points into prior host-issued allocation.\n",
		"amdgpu 0000:c1:00.0: ring sdma0 timeout, signaled seq=1\nGPU reset(2) succeeded!\n"
		"gmc_v9_0_process_interrupt: 12 callbacks suppressed\n",
	};
	GString *beside_trace = load_file("fault.bin");

	for (size_t i = 0; i < ARRAY_SIZE(logs); i++)
		save_text("log", 3, logs[i]);
	save_text("log", 3, run("cat $TOP/tests/logs/job.log").out);
	save_text("log", 3, run("cat $TOP/tests/logs/kernel.log").out);
	g_string_append(beside_trace, SEPARATOR ROCR(2, 0x55d0, "0x7f0000500000"));
	save_seed("log", g_string_prepend_c(beside_trace, 1));
}

static void write_daemon_seeds(void)
{
	static const char *const requests[] = {
		"{'command':'incidents','job':'3187'}\n",
		"{'command':'file','id':'a1','extension':'txt'}\n",
		"{'command':'dump','last_ns':1000,'next_ns':600000000000,'pid':41,'job':'7'}\n",
		"{'command':'top'}\n",
	};
	char *settings = run("sed -n 's/^#\\([a-z-]* =\\)/\\1/p' $TOP/scripts/deploy/*.conf").out;
	char *answers = g_strdup("\x50\x18" TOP_ANSWER("1") SEPARATOR TOP_ANSWER("9"));

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		save_seed("request", g_string_new(g_strdelimit(g_strdup(requests[i]), "'", '"')));
	save_seed("answer", g_string_new(g_strdelimit(answers, "'", '"')));
	save_seed("config", g_string_new(settings));
	save_seed("config",
		  TEXT("[gputraced] ; ours\r\nKeep_Age: '2.5 min' # c\r\nlisten=[::1]:9\n"));
	save_seed("config", TEXT("\xff\xfek\0e\0e\0p\0=\0\x32\0M\0"));
}

static void write_other_seeds(void)
{
	static const char *const names[] = {
		"void a::launch<a::For<Solver<3>::advance(double) const::{lambda(int)#1}>, 1u>(int)",
		"std::enable_if<((4)>(2))&&((1)<(3)), void>::type (anonymous namespace)::k<main::$_0>()",
		"bool n::operator<< <f(int)::'lambda0'(int&)>(char (*) [4]) [clone .kd]",
		"decltype(auto) \xe6\x97\xa5::operator()[abi:cxx11](void (*)(int)) const &&",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		save_seed("name", g_string_append(new_seed(40), names[i]));
	save_text("smi", 2,
		  "1 4c4b40:my job\n3 1 RAS error\n4 1\n9 99 -" PID " d28e 2\na 99 -" PID
		  " d28e R\n"
		  "5 99 -" PID " @7f1(200) 0->d28e 0:d28e 1\n6 99 -41 @7f1(200) d28e->0 2 -12\n"
		  "7 99 -41 @7f1(d28e) W\n8 99 -41 @7f1(d28e) M\nb 99 -" PID " @7f1(2) d28e 1\n");
	save_seed("maps", TEXT("1000-2000 r-xp 00001000 08:01 77   /opt/a b.so (deleted)\n"
			       "2000-3000 rw-s 1000 00:05 9 /dev/dri/renderD128\n"
			       "3000-5000 rw-s f4a3800000000000 00:05 8 /dev/kfd\n"
			       "5000-6000 ---p 00000000 00:00 0\n"));
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return log_error(2, "usage: seeds DIRECTORY");
	directory = g_canonicalize_filename(argv[1], NULL);
	enter_scratch_directory();
	write_trace_seeds();
	write_channel_seeds();
	write_code_seeds();
	write_log_seeds();
	write_daemon_seeds();
	write_other_seeds();
	return 0;
}

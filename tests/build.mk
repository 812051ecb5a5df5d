# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

CACHE := $(shell scripts/fetch)
KSELFTEST ?= $(CACHE)/kselftest
RUNTIMES := $(patsubst $(CACHE)/rocm-%/.complete,%,$(wildcard $(CACHE)/rocm-*/.complete)) 5.2

include tests/driver/build.mk
include tests/emulator/build.mk
include tests/workloads/build.mk
include tests/stacks/build.mk

TEST_PREPROCESS := -Itests -isystem $(KSELFTEST)
TEST_LIBRARY := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/lib/*.c))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard $(patsubst %,tests/%/*_test.c,host guest package)))
BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/*_bench.c))
GUARD := $(BUILD)/tests/guard

$(TEST_LIBRARY) $(TEST_PROGRAMS:=.o) $(BENCH_PROGRAMS:=.o): private CPPFLAGS += $(TEST_PREPROCESS)

$(BUILD)/tests/libtest.a: $(TEST_LIBRARY)
	rm -f $@
	$(AR) rcs $@ $^

# run.o sets the tests' environment as they start, even if nothing calls it.
$(TEST_PROGRAMS) $(BENCH_PROGRAMS): %: %.o $(BUILD)/tests/lib/run.o $(BUILD)/tests/libtest.a \
		$(BUILD)/libdaemon.a $(BUILD)/libgputrace.a
	$(call step,LINK)
	$(LINK) $(DAEMON_LIBS)

$(BUILD)/tests/host/overflow_test: $(addprefix $(BUILD)/user/agent/,channel.o link.o)

$(GUARD): $(GUARD).o
	$(call step,LINK)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lseccomp

# The self-test loads a runtime into gputrace, and ROCm 7.2 needs the libc that it came with.
ifneq ($(filter 7.2,$(RUNTIMES)),)
test-programs: $(addprefix $(BUILD)/tests/rocm-7.2/,gputrace $(notdir $(AGENT)))
endif

$(BUILD)/tests/rocm-7.2/$(notdir $(AGENT)): | $(AGENT)
	mkdir -p $(@D)
	ln -sf ../../$(@F) $@

# Its libelf is passed over, since that must be of one release with our libdw.
$(BUILD)/tests/rocm-7.2/gputrace: $(CLI_OBJECTS) $(BUILD)/libgputrace.a
	$(call step,LINK)
	mkdir -p $@.lib
	ln -sf "$$($(CC) -print-file-name=libelf.so.1)" $@.lib
	$(LINK) -Wl,-rpath,'$$ORIGIN/$(@F).lib' $(filter-out -L%,$(ROCM_LINK_7.2))

PARALLEL = --no-print-directory -j$(shell nproc)
# Only the guest, or HARDWARE=1, gets a kernel that will load BPF.
GUARDED = $(if $(filter 1,$(HARDWARE)),HARDWARE=1,$(GUARD))

.PHONY: check check-full soak demo bench lint tidy test-programs demo-programs
.PHONY: check-sanitizers sanitized-programs

test-programs: all emulator workloads driver-modules $(GUARD) $(TEST_PROGRAMS) $(BENCH_PROGRAMS)
demo-programs: all emulator $(GUARD) $(addprefix $(BUILD)/tests/rocm-5.2/,launch solver)

# Each builds in a second make, which sees what the set-up has added.
check:
	scripts/setup check
	$(MAKE) $(PARALLEL) test-programs
	$(GUARDED) tests/run $(BUILD) check

check-full:
	scripts/setup check full
	$(MAKE) $(PARALLEL) test-programs
	$(GUARD) tests/run $(BUILD) full

soak:
	scripts/setup check
	$(MAKE) $(PARALLEL) test-programs
	$(GUARD) tests/run $(BUILD) soak

demo:
	scripts/setup demo
	$(MAKE) $(PARALLEL) demo-programs
	$(GUARDED) scripts/demo $(BUILD)

bench:
	scripts/setup check bench
	$(MAKE) $(PARALLEL) test-programs
	$(GUARD) $(BUILD)/tests/bench/recorder_bench
	$(GUARD) $(BUILD)/tests/bench/decode_bench
	$(GUARD) $(BUILD)/tests/bench/explain_bench
	$(GUARD) $(BUILD)/tests/bench/agent_bench
	$(GUARD) scripts/guest --count $(BUILD)/tests/bench/launch_bench
	$(GUARD) scripts/guest --count $(BUILD)/tests/bench/daemon_bench

# One more build, with clang, serves for its warnings, the sanitizers and the fuzzers. The sanitizer
# does not look into the functions that _FORTIFY_SOURCE calls.
SANITIZED := $(BUILD)/sanitized
SANITIZED_CFLAGS := -O1 -gline-tables-only -U_FORTIFY_SOURCE -fno-omit-frame-pointer \
	-fsanitize=address,undefined -fno-sanitize-recover=all -fsanitize=fuzzer-no-link
SANITIZING = BUILD=$(SANITIZED) PLAIN_GUARD=$(GUARD) CC=$(CLANG) WERROR=1 \
	CFLAGS='$(SANITIZED_CFLAGS)' LDFLAGS=-Wl,--wrap=setrlimit
UNGUIDED_CFLAGS = $(filter-out -fsanitize=fuzzer-no-link,$(CFLAGS))
SANITIZER_HOOKS := $(BUILD)/tests/sanitized.o

# These mainly exercise other programs, or BPF.
UNSANITIZED_TESTS := asm browser completion deploy emulator emulator_fault formats package perfetto \
	recording safety slurm
SANITIZED_TESTS := $(filter-out $(UNSANITIZED_TESTS:=_test), \
	$(patsubst tests/host/%.c,%,$(wildcard tests/host/*_test.c)))
BORROWED := gpuemu guard stacks workloads $(RUNTIMES:%=rocm-%)

ifneq ($(filter -fsanitize=fuzzer-no-link,$(CFLAGS)),)
$(BUILD)/gputrace $(BUILD)/gputraced $(TEST_PROGRAMS): $(SANITIZER_HOOKS)
$(TEST_LIBRARY) $(TEST_PROGRAMS:=.o): private OBJECT_CFLAGS = $(UNGUIDED_CFLAGS) -O0
sanitized-programs: all $(SANITIZED_TESTS:%=$(BUILD)/tests/host/%)
endif

include tests/fuzz/build.mk

check-sanitizers:
	scripts/setup check
	$(MAKE) $(PARALLEL) test-programs
	$(MAKE) $(PARALLEL) $(SANITIZING) sanitized-programs
	ln -sft $(SANITIZED)/tests $(BORROWED:%=../../tests/%)
	$(GUARD) tests/run $(SANITIZED) sanitizers $(SANITIZED_TESTS)

lint: $(GUARD)
	$(MAKE) $(PARALLEL) $(SANITIZING) sanitized-programs fuzzers
	$(MAKE) --no-print-directory tidy

TIDY_INCLUDES := -isystem tests/emulator/include $(ROCM_INCLUDE_7.2)

# It gives clang's warnings for what the sanitized build leaves out.
tidy: $(SKELETONS)
	C_FLAGS='$(PREPROCESS) $(TEST_PREPROCESS) $(TIDY_INCLUDES) $(WARNINGS)' \
	BPF_FLAGS='$(BPF_PREPROCESS)' \
	HIP_FLAGS='-x hip --cuda-host-only -nogpulib --rocm-path=/usr -std=c++17 -w -Iinclude -Itests' \
	scripts/lint

# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The fuzzers and their seeds. Only the sanitized build has what they need.

FUZZ_BUILD := $(BUILD)/tests/fuzz
FUZZERS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 600

fuzz_objects = $(patsubst %,$(FUZZ_BUILD)/%.o,$(1))

.PHONY: fuzz check-fuzz fuzzers

fuzzers: $(FUZZERS:%=$(FUZZ_BUILD)/%_fuzz) $(FUZZ_BUILD)/seeds/.complete

fuzz: export FUZZ_SECONDS := $(FUZZ_SECONDS)
check-fuzz: export FUZZ_SECONDS := short
fuzz check-fuzz:
	scripts/setup check
	$(MAKE) $(PARALLEL) $(GUARD)
	$(MAKE) $(PARALLEL) $(SANITIZING) fuzzers
	$(GUARD) tests/run $(SANITIZED) fuzz $(FUZZERS)

$(FUZZ_BUILD)/%.o: private CPPFLAGS += $(TEST_PREPROCESS)
# Their own branches would only lead the fuzzers astray.
$(FUZZ_BUILD)/%.o: private OBJECT_CFLAGS = $(UNGUIDED_CFLAGS)

$(FUZZ_BUILD)/%_fuzz: $(call fuzz_objects,%_fuzz fuzz) $(SANITIZER_HOOKS) $(BUILD)/libdaemon.a \
		$(BUILD)/libgputrace.a
	$(call step,LINK)
	$(CC) $(CFLAGS) -fsanitize=fuzzer -Wl,--as-needed $(WRAPPED:%=-Wl,--wrap=%) $(LDFLAGS) -o $@ \
		$(filter %.o,$^) $(filter %.a,$^) $(LIBS) $(DAEMON_LIBS)

fuzzers_named = $(patsubst %,$(FUZZ_BUILD)/%_fuzz,$(1))
WITH_COMMANDS := $(call fuzzers_named,records log answer)
WITH_RECORDER := $(call fuzzers_named,channel smi)
WITH_SHORTCUTS := $(call fuzzers_named,frames records log) $(WITH_RECORDER)
WITH_JOBS := $(call fuzzers_named,code_object library) $(WITH_RECORDER)

$(WITH_COMMANDS): $(call fuzz_objects,command) $(filter-out %/main.o,$(CLI_OBJECTS))
$(WITH_RECORDER): $(call fuzz_objects,recorder)
$(WITH_RECORDER): private WRAPPED += clock_gettime trace_writer_add
$(WITH_SHORTCUTS): $(call fuzz_objects,shortcuts large_blocks)
$(WITH_SHORTCUTS): private WRAPPED += ledger_new helper_start g_malloc g_malloc0 g_free
$(WITH_JOBS): $(call fuzz_objects,jobs)
$(WITH_JOBS): private WRAPPED += worker_run worker_ask elf_begin msgpack_unpack_next
$(call fuzzers_named,frames records): $(call fuzz_objects,framing)
$(call fuzzers_named,records): $(call fuzz_objects,story_mutator)
$(call fuzzers_named,agent_stub): $(call fuzz_objects,agent_runtime)

# The agent's own objects are never instrumented.
$(FUZZ_BUILD)/agent_runtime.o: private OBJECT_CFLAGS = $(CFLAGS) -Ddlsym=find_export
$(FUZZ_BUILD)/agent_runtime.o: user/agent/runtime.c
	$(compile)

$(FUZZ_BUILD)/kernels.hsaco: tests/fuzz/kernels.cl
	$(call step,CL)
	mkdir -p $(@D)
	$(GPU_COMPILE) -x cl -cl-std=CL2.0 -O2 -Wl,-s,-z,max-page-size=64 -o $@ $<

$(FUZZ_BUILD)/stubs-%.so: tests/fuzz/stubs.S
	$(call step,AS)
	mkdir -p $(@D)
	$(CC) -shared -nostdlib -Wl,--hash-style=$*,-z,noseparate-code,-z,norelro -o $@ $<

$(FUZZ_BUILD)/write_seeds: $(call fuzz_objects,seeds seeds_channel seeds_trace) $(SANITIZER_HOOKS) \
		$(BUILD)/tests/libtest.a $(BUILD)/libgputrace.a
	$(call step,LINK)
	$(LINK)

$(FUZZ_BUILD)/seeds/.complete: $(addprefix $(FUZZ_BUILD)/,write_seeds kernels.hsaco stubs-gnu.so \
		stubs-sysv.so) $(wildcard tests/logs/*.log tests/traces/*.bin scripts/deploy/*.conf)
	$(call step,SEEDS)
	rm -rf $(@D)
	$(PLAIN_GUARD) $< $(@D)
	touch $@

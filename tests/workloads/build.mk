# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

HIPCC ?= hipcc
GPU_CLANG ?= clang-15
GPU_ARCH ?= gfx90a

WORKLOAD_BUILD := $(BUILD)/tests/workloads
WORKLOAD_FLAGS := -O1 -g
HIP_WORKLOADS := launch solver fault launch_cost stream_time restless
HSA_WORKLOADS := queues memory late habits garbage queues.so tool.so
CODE_OBJECTS := $(patsubst %,$(WORKLOAD_BUILD)/%.hsaco,kernels many_kernels launch references)

# DT_RPATH, unlike DT_RUNPATH, also serves the libraries that the runtime needs or loads.
search_in = -L$(1) -Wl,--disable-new-dtags,-rpath,$(1),--allow-shlib-undefined
ROCM_LIBRARIES_7.2 := $(CACHE)/rocm-7.2/usr/lib/x86_64-linux-gnu
ROCM_LOADER_7.2 := $(ROCM_LIBRARIES_7.2)/ld-linux-x86-64.so.2
ROCM_LINK_7.2 := $(call search_in,$(ROCM_LIBRARIES_7.2)) -Wl,--dynamic-linker,$(ROCM_LOADER_7.2)
ROCM_INCLUDE_7.2 := -isystem $(CACHE)/rocm-7.2/usr/include
# Except for those of LLVM, which HIP loads: it has a DT_RUNPATH, so they must be there already.
HIP_LINK_7.2 = -Wl,--no-as-needed $(shell objdump -p $(ROCM_LIBRARIES_7.2)/libLLVM.so.* | \
	awk '$$1 == "NEEDED" && $$2 !~ /^(ld-|lib(c|m|gcc_s|stdc\+\+)\.)/ { print "-l:" $$2 }')
ROCM_LINK_6.3 := $(call search_in,$(CACHE)/rocm-6.3/lib)
ROCM_INCLUDE_6.3 := -isystem $(CACHE)/rocm-6.3/include

.PHONY: workloads
workloads: $(CODE_OBJECTS) $(WORKLOAD_BUILD)/wrapper.so

$(WORKLOAD_BUILD)/wrapper.so: tests/workloads/wrapper.c
	$(call step,CC)
	mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE $(WARNINGS) -O2 -shared -fPIC -o $@ $<

GPU_COMPILE = $(GPU_CLANG) -target amdgcn-amd-amdhsa -mcpu=$(GPU_ARCH) -nogpulib

$(WORKLOAD_BUILD)/kernels.hsaco: tests/workloads/kernels.cl tests/workloads/device.h \
		tests/emulator/work.h
	$(call step,CL)
	mkdir -p $(@D)
	$(GPU_COMPILE) -x cl -cl-std=CL2.0 -O2 -Itests -o $@ $<

$(WORKLOAD_BUILD)/many_kernels.hsaco: tests/workloads/many_kernels.awk
	$(call step,AS)
	mkdir -p $(@D)
	awk -f $< | $(GPU_COMPILE) -x assembler -o $@ -

$(WORKLOAD_BUILD)/%.o: tests/workloads/%.hip
	$(call step,HIP)
	mkdir -p $(@D)
	$(HIPCC) --offload-arch=$(GPU_ARCH) -x hip -std=c++17 $(WORKLOAD_FLAGS) -fPIC -Iinclude -Itests \
		$(filter-out -Wshadow -Wmissing-prototypes,$(WARNINGS)) -MD -MP -c -o $@ $<

$(WORKLOAD_BUILD)/%.hsaco: tests/workloads/%.hip tests/workloads/device.h tests/emulator/work.h
	$(call step,HIP)
	mkdir -p $(@D)
	$(HIPCC) --offload-arch=$(GPU_ARCH) -x hip -std=c++17 $(WORKLOAD_FLAGS) -Iinclude -Itests \
		--cuda-device-only --no-gpu-bundle-output -c -o $@ $<

objects_for = $(patsubst %,$(BUILD)/tests/objects-$(1)/%.o,$(2))
NEWER_RUNTIME := libhsa-runtime64-newer.so
LINK_NEWER_RUNTIME = -L$(@D) -l:$(NEWER_RUNTIME) -Wl,--disable-new-dtags,-rpath,'$$ORIGIN'

define link_workload
	$(call step,LINK)
	mkdir -p $(@D)
	$(CC) -o $@ $(filter %.o,$^) $(1) -pthread
endef

# $(1) is the version of ROCm, here and below.
define link_hip_workload
	$(call step,LINK)
	mkdir -p $(@D)
	$(CXX) -o $@ $^ $(ROCM_LINK_$(1)) -l:libamdhip64.so.$(basename $(1)) -pthread \
		$(HIP_LINK_$(1)) $(2)
endef

define runtime_workloads
workloads: $(addprefix $(BUILD)/tests/rocm-$(1)/,$(HIP_WORKLOADS) $(HSA_WORKLOADS))

$(addprefix $(BUILD)/tests/rocm-$(1)/,$(HIP_WORKLOADS) ranges): \
		$(BUILD)/tests/rocm-$(1)/%: $(WORKLOAD_BUILD)/%.o $(call objects_for,$(1),settle workload)
	$$(call link_hip_workload,$(1),$$(ROCTX))

# Without CFLAGS: a sanitizer's library would not load beside another libc.
$(BUILD)/tests/objects-$(1)/%.o: tests/workloads/%.c
	$$(call step,CC)
	mkdir -p $$(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -Iinclude -Itests $(ROCM_INCLUDE_$(1)) $(WARNINGS) \
		$$(WORKLOAD_FLAGS) -fPIC -MD -MP -c -o $$@ $$<

$(BUILD)/tests/rocm-$(1)/queues: $(call objects_for,$(1),queues code platform workload)
	$$(call link_workload,$$(ROCM_LINK_$(1)) -lhsa-runtime64)

$(BUILD)/tests/rocm-$(1)/queues.so: $(call objects_for,$(1),queues code platform workload)
	$$(call link_workload,-shared)

$(BUILD)/tests/rocm-$(1)/memory: $(call objects_for,$(1),memory platform workload)
	$$(call link_workload,$$(ROCM_LINK_$(1)) -lhsa-runtime64)

$(BUILD)/tests/rocm-$(1)/habits: $(call objects_for,$(1),habits platform workload)
	$$(call link_workload,$$(ROCM_LINK_$(1)) -lhsa-runtime64)

$(BUILD)/tests/rocm-$(1)/garbage: $(call objects_for,$(1),garbage platform workload)
	$$(call link_workload,$$(ROCM_LINK_$(1)) -lhsa-runtime64)

$(BUILD)/tests/rocm-$(1)/tool.so: $(call objects_for,$(1),tool)
	$$(call link_workload,-shared)

$(BUILD)/tests/rocm-$(1)/late: $(call objects_for,$(1),late workload)
	$$(call link_workload,$$(ROCM_LINK_$(1)))

$(BUILD)/tests/rocm-$(1)/$(NEWER_RUNTIME): $(call objects_for,$(1),newer_runtime)
	$$(call link_workload,-shared)

$(BUILD)/tests/rocm-$(1)/batch: $(call objects_for,$(1),batch platform workload) \
		$(BUILD)/tests/rocm-$(1)/$(NEWER_RUNTIME)
	$$(call link_workload,$$(ROCM_LINK_$(1)) $$(LINK_NEWER_RUNTIME) -lhsa-runtime64)
endef
$(foreach version,$(RUNTIMES),$(eval $(call runtime_workloads,$(version))))

# ROCm 5.2 does not hand its API table to a library that is merely loaded.
workloads: $(patsubst %,$(BUILD)/tests/rocm-%/batch,$(filter-out 5.2,$(RUNTIMES)))

ifneq ($(filter 7.2,$(RUNTIMES)),)
workloads: $(addprefix $(BUILD)/tests/rocm-7.2/,ranges test_rocrand_hipgraphs)
endif

$(BUILD)/tests/rocm-7.2/ranges: private ROCTX := -l:libroctx64.so.4

$(BUILD)/tests/rocm-7.2/test_rocrand_hipgraphs:
	mkdir -p $(@D)
	printf '#!/bin/sh\nexec %s --library-path %s %s "$$@"\n' $(ROCM_LOADER_7.2) \
		$(ROCM_LIBRARIES_7.2) $(CACHE)/rocm-7.2/usr/libexec/rocm/librocrand1-tests/$(@F) >$@
	chmod +x $@

include tests/workloads/faults/build.mk

# SPDX-License-Identifier: MIT
#
# Each file is a program, and sees only the headers that libbpe installs.

LLAMA_EXAMPLE := $(O)/examples/llama_generate

EXAMPLES   := $(patsubst userspace/%.c,$(O)/%,$(wildcard userspace/examples/*.c))
EXAMPLES   := $(filter-out $(LLAMA_EXAMPLE),$(EXAMPLES))
ALL        += $(EXAMPLES)
TEST_PROGS += $(EXAMPLES)

$(O)/obj/userspace/examples/%.o: BPE_CPPFLAGS := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
						 -Iuapi -Iuserspace/lib/include

$(EXAMPLES): $(O)/%: $(O)/obj/userspace/%.o $(LIBBPE_A)
	$(LINK) $^ $(LIBBPE_LIBS)

# See Documentation/llama.rst.
llama_dir = $(if $(LLAMA_PREFIX),$(abspath $(LLAMA_PREFIX))/$(1), \
	      $(shell $(CROSS_COMPILE)pkg-config --variable=$(1)dir llama 2>/dev/null))
LLAMA_INCLUDE := $(strip $(call llama_dir,include))
LLAMA_LIB     := $(strip $(call llama_dir,lib))

# A libllama that merely happens to be installed, and is too old, must not fail the build.
ifneq ($(LLAMA_PREFIX)$(shell grep -ls llama_vocab_is_eog $(LLAMA_INCLUDE)/llama.h),)
ALL += $(LLAMA_EXAMPLE)
endif

$(O)/obj/userspace/examples/llama_generate.o: BPE_CFLAGS += -Wno-error=deprecated-declarations \
	$(addprefix -isystem ,$(filter-out /usr/include,$(LLAMA_INCLUDE)))

# The libraries are named by path, since -L would also take libbpe's dependencies from there.
$(LLAMA_EXAMPLE): $(O)/%: $(O)/obj/userspace/%.o $(LIBBPE_A)
	$(LINK) $^ $(LIBBPE_LIBS) $(LLAMA_LIB)/libllama.so $(LLAMA_LIB)/libggml.so \
		-Wl,-rpath,$(LLAMA_LIB)

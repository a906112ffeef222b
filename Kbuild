# SPDX-License-Identifier: GPL-2.0

obj-m := bpe.o
bpe-y := $(addprefix kmod/, main.o sync.o queue.o request.o validate.o segments.o \
	   admit.o file.o pin.o lock.o hold.o prepare.o zeroes.o iomap.o extent.o \
	   extended.o chunks.o fetch.o stream.o extended_cmd.o base.o header.o command.o \
	   link.o paths.o fence.o budget.o nvme.o namespace.o stats.o trace.o)

ccflags-y := -I$(src)/uapi -I$(src)/kmod

# `make clean` reads this file without the kernel's configuration, and must work on any kernel.
ifdef CONFIG_MODULES
bpe-lacks := $(shell sh $(src)/kmod/probe.sh $(abspath $(objtree)))
$(if $(bpe-lacks),$(error $(bpe-lacks)))
endif

# SPDX-License-Identifier: GPL-2.0

obj-m := bpe.o
bpe-y := $(addprefix kmod/, main.o sync.o queue.o request.o validate.o admit.o \
	   file.o pin.o ready.o zeroes.o iomap.o extent.o extended.o strides.o \
	   base.o header.o command.o link.o budget.o nvme.o namespace.o stats.o)

ccflags-y := -I$(src)/uapi -I$(src)/kmod

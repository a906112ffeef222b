# SPDX-License-Identifier: MIT
#
# A program in this tree links $(LIBBPE_A) $(LIBBPE_LIBS).

OBJCOPY ?= objcopy

LIBBPE_SONAME  := libbpe.so.0
LIBBPE_SO      := $(O)/lib/libbpe.so.$(VERSION)
LIBBPE_A       := $(O)/lib/libbpe.a
LIBBPE_OBJS    := $(call objects,$(wildcard userspace/lib/*.c userspace/lib/corpus/*.c)) \
		  $(call objects,$(wildcard userspace/lib/queue/*.c userspace/lib/window/*.c)) \
		  $(TOKENIZER_OBJS)
LIBBPE_LIBS    := $(TOKENIZER_LIBS) -pthread
LIBBPE_HEADERS := $(patsubst userspace/lib/%,$(O)/%,$(wildcard userspace/lib/include/bpe/*.h))
UAPI_HEADERS   := $(patsubst uapi/%,$(O)/include/%,$(wildcard uapi/linux/*.h))

# $(call libbpe_pc,prefix,libdir)
libbpe_pc = sed -e 's|@PREFIX@|$(1)|' -e 's|@LIBDIR@|$(2)|' -e 's|@VERSION@|$(VERSION)|' \
		-e 's|@LIBS@|$(LIBBPE_LIBS)|' userspace/lib/libbpe.pc.in

LIBBPE := $(LIBBPE_A) $(O)/lib/libbpe.so $(O)/lib/pkgconfig/libbpe.pc \
	  $(LIBBPE_HEADERS) $(UAPI_HEADERS)
ALL     += $(LIBBPE)
INSTALL += install-lib

$(LIBBPE_SO): $(LIBBPE_OBJS) userspace/lib/libbpe.map
	$(LINK) -shared -Wl,-soname,$(LIBBPE_SONAME) -Wl,--version-script,userspace/lib/libbpe.map \
		$(LIBBPE_OBJS) $(LIBBPE_LIBS)

$(O)/lib/libbpe.so: $(LIBBPE_SO)
	ln -sf $(<F) $(@D)/$(LIBBPE_SONAME)
	ln -sf $(LIBBPE_SONAME) $@

# One object, so that the symbols its files share can be made local.
$(O)/obj/libbpe.o: $(LIBBPE_OBJS)
	$(CC) -r -nostdlib -o $@ $^
	$(OBJCOPY) -w -G 'bpe_*' -G offload_tokenization -G llama_tokenization_offload_free $@

$(LIBBPE_A): $(O)/obj/libbpe.o
	mkdir -p $(@D) && rm -f $@ && $(AR) rcs $@ $<

$(O)/lib/pkgconfig/libbpe.pc: userspace/lib/libbpe.pc.in Makefile
	mkdir -p $(@D) && $(call libbpe_pc,$${pcfiledir}/../..,$${prefix}/lib) > $@

$(O)/include/bpe/%.h: userspace/lib/include/bpe/%.h
	install -D -m 644 $< $@

$(O)/include/linux/%.h: uapi/linux/%.h
	install -D -m 644 $< $@

.PHONY: install-lib-shared install-lib-dev
install-lib: install-lib-shared install-lib-dev

install-lib-shared: $(LIBBPE)
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(LIBBPE_SO)
	cp -P $(O)/lib/$(LIBBPE_SONAME) $(DESTDIR)$(LIBDIR)

install-lib-dev: $(LIBBPE)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include/bpe $(LIBBPE_HEADERS)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include/linux $(UAPI_HEADERS)
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(LIBBPE_A)
	cp -P $(O)/lib/libbpe.so $(DESTDIR)$(LIBDIR)
	$(call libbpe_pc,$(PREFIX),$(LIBDIR)) | \
		install -D -m 644 /dev/stdin $(DESTDIR)$(LIBDIR)/pkgconfig/libbpe.pc
	install -D -m 644 -t $(DESTDIR)$(MANDIR)/man3 $(wildcard Documentation/man/*.3)

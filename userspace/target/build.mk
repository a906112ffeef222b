# SPDX-License-Identifier: MIT

TARGET_OBJS := $(call objects,$(wildcard userspace/target/*.c))

$(O)/bin/bpe-target: $(TARGET_OBJS) $(TOKENIZER_OBJS)
	$(LINK) $^ $(TOKENIZER_LIBS) -lxxhash -lcrypto

install-target: $(O)/bin/bpe-target
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/bin $<
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man8 Documentation/man/bpe-target.8

ALL     += $(O)/bin/bpe-target
INSTALL += install-target

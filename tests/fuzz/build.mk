# Builds the fuzz targets, and the libraries with coverage and sanitizers. local.mk runs this.
OBJECTS := $(patsubst %,fuzz/objects/%.o,$(filter %.c %.S,$(SOURCES)))
PROGRAMS := $(addprefix fuzz/,$(TARGETS))

vpath %.c $(srcdir)
vpath %.S $(srcdir)

.PHONY: all
all: $(PROGRAMS)

fuzz/objects/%.o: %
	@echo "  FUZZ     $@"
	@mkdir -p $(@D)
	@$(COMPILE) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

fuzz/libfuzzed.a: $(OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(PROGRAMS): fuzz/%: fuzz/objects/tests/fuzz/%.c.o fuzz/libfuzzed.a
	@echo "  FUZZ     $@"
	@$(COMPILE) -fsanitize=fuzzer $^ $(LIBS) -o $@

-include $(OBJECTS:.o=.d) $(wildcard fuzz/objects/tests/fuzz/*.d)
